package manifests

import (
	"reflect"
	"strings"
	"testing"

	embedded "github.com/karmada-install/karmada-install/assets/manifests"
)

func TestRBACIsCompleteWithEitherLineEnd(t *testing.T) {
	unix := strings.ReplaceAll(embedded.KarmadaRBAC, "\r\n", "\n")
	want, err := decodeRBAC(unix)
	if documents := strings.Count(unix, "\nkind: "); err != nil || len(want) != documents {
		t.Fatalf("got %d of %d objects: %v", len(want), documents, err)
	}
	if got, err := decodeRBAC(strings.ReplaceAll(unix, "\n", "\r\n")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("with CRLF, got %d of %d objects: %v", len(got), len(want), err)
	}
}
