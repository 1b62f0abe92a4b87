//go:build e2e && !linux

package e2e

import (
	"os"
	"testing"
)

func TestCoreNeedsLinux(t *testing.T) {
	const why = "the cluster tests run in Linux namespaces"
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip with CI=true: %s", why)
	}
	t.Skip(why)
}
