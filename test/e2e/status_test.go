//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestStatusExplainsFaults(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.try("status").wantCode(1).wantText("has no Karmada in namespace")
	e.install()
	e.run("status").wantText("is healthy", "karmada-webhook", "(reachable from here)", "DAYS LEFT")

	watch := e.start("status", "--watch", "-o", "json")
	watched := func(text string) {
		t.Helper()
		e.eventually("the watch shows "+text, func() error {
			lines := strings.Split(strings.TrimSpace(watch.soFar().stdout), "\n")
			if !strings.Contains(lines[len(lines)-1], text) {
				return errors.New(lines[len(lines)-1])
			}
			return nil
		})
	}
	watched(`"healthy":true,"problems"`)

	// The API server goes, and its replacement cannot start.
	e.kubectl(host, "-n", installNamespace, "patch", "deployment/karmada-apiserver", "--type=json", "-p",
		`[{"op":"replace","path":"/spec/strategy","value":{"type":"Recreate"}},{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"--no-such-flag"}]`)
	e.eventually("status names the cause", func() error {
		found := e.status()
		named := slices.ContainsFunc(found.Components, func(c report.Component) bool {
			return c.Name == "karmada-apiserver" && !c.Healthy && strings.Contains(c.Cause, "unknown flag: --no-such-flag")
		})
		if !named || found.Healthy || found.API.Serving || found.API.Reachable || len(found.Certificates) == 0 {
			return fmt.Errorf("%+v", found)
		}
		return nil
	})
	watched("no-such-flag")
	e.run("kubeconfig").wantText("client-key-data")

	e.install()
	watched(`"healthy":true,"problems"`)
	watch.signal(syscall.SIGINT)
	watch.wait().wantCode(130)
}
