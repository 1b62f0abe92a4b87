package cli

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/fleet/graph"
)

func TestARetryNeverWritesABackupToStandardError(t *testing.T) {
	var stdout, stderr bytes.Buffer
	a := &app{stdout: &stdout, stderr: &stderr}
	if target, err := a.backupTarget("-"); err != nil || target.Stream != &stdout {
		t.Fatalf("the first run gets %v, %v", target, err)
	}
	a.asked.retrying = true
	if target, err := a.backupTarget("-"); err == nil {
		t.Errorf("the retry gets a stream; is it standard error? %v", target.Stream == &stderr)
	}
}

func TestARetryForgetsWhatWasPicked(t *testing.T) {
	s := &selectionFlags{app: &app{stderr: io.Discard}, selection: graph.Selection{Namespaces: []string{"shop"}}}
	if err := s.parse(&cobra.Command{}, []string{"deployment/web"}); err != nil || len(s.selection.Namespaces) > 0 {
		t.Errorf("the namespaces are %v, and the error is %v", s.selection.Namespaces, err)
	}
}

func TestTheCommandForAPickReachesTheMemberTheSameWay(t *testing.T) {
	s := &selectionFlags{selection: graph.Selection{Namespaces: []string{"shop"}, Members: []string{"edge"}}}
	s.cluster.Kubeconfig, s.cluster.Context = "edge.config", "admin"
	const want = "promote --all -n shop -C edge --cluster-kubeconfig edge.config --cluster-context admin"
	if got := s.pickedCommands("promote"); len(got) != 1 || !strings.Contains(got[0], want) {
		t.Errorf("got %q", got)
	}
}
