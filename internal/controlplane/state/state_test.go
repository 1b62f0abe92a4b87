package state

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func stored(format, record string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{formatKey: format, recordKey: record}}
}

// Users have these formats in their clusters. The files never change; a new format gets a new one.
func TestReleasedFormatsOpenWhole(t *testing.T) {
	for _, format := range []string{"1", "2"} {
		record, err := os.ReadFile("testdata/format-" + format + ".json")
		if err != nil {
			t.Fatal(err)
		}
		s, err := decode(stored(format, string(record)))
		if err != nil {
			t.Fatal(err)
		}
		rewritten, err := json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		wantWithin(t, "state", record, rewritten)
	}
}

// wantWithin fails for each value of the old JSON that the new one lacks.
func wantWithin(t *testing.T, path string, old, current json.RawMessage) {
	t.Helper()
	var oldBlock, currentBlock map[string]json.RawMessage
	if json.Unmarshal(old, &oldBlock) == nil && json.Unmarshal(current, &currentBlock) == nil {
		for key, value := range oldBlock {
			wantWithin(t, path+"."+key, value, currentBlock[key])
		}
		return
	}
	if compact := new(bytes.Buffer); json.Compact(compact, old) != nil || compact.String() != string(current) {
		t.Errorf("%s was %s and is now %s", path, old, current)
	}
}

func TestUnreadableStateIsRefused(t *testing.T) {
	for want, record := range map[string]*corev1.ConfigMap{
		"has format 4":    stored("4", `{"anything": "goes"}`),
		"unexpected end":  stored("1", `{"status":`),
		"invalid syntax":  stored("", "{}"),
		"could not parse": stored("1", `{"config": {"karmadaVersion": "soon"}}`),
		"quantities must": stored("1", `{"config": {"etcd": {"local": {"pvcSize": "big"}}}}`),
	} {
		_, err := decode(record)
		if err == nil || !strings.Contains(err.Error(), want) || fault.From(err).Kind != fault.Refused {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}
