//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// The clusters that the helpers take by name.
const (
	host    = lab.Host
	karmada = "karmada" // known once an install has succeeded
	member1 = "member1"
	member2 = "member2"
)

// patience bounds every wait. It only turns a hang into a failure.
const patience = 8 * time.Minute

func TestMain(m *testing.M) {
	lab.Init()
	m.Run()
}

// An env is one test's lab and the user who works in it. Its helpers fail the test
// on any error, except those named try..., which return what happened.
type env struct {
	*lab.Lab
	t *testing.T
	// home is the user's HOME and working directory.
	home string
	// environ holds more NAME=VALUE pairs for every command; the last of a name wins.
	environ []string
	// karmadaConfig is the admin kubeconfig that the latest run reported.
	karmadaConfig string
	// asUser, if set, is a command that drops root and runs the rest of its arguments.
	asUser []string
}

// newLab starts a lab for this test and removes it afterwards. E2E_LAB=name uses a
// running lab instead, and E2E_KEEP=1 leaves the new one up.
func newLab(t *testing.T, options lab.Options) *env {
	t.Helper()
	if err := lab.Usable(); err != nil {
		skip(t, err.Error())
	}
	// A small lab mostly waits, so several run side by side. A large one has the machine to itself.
	if !options.Kind && options.Nodes < 2 && os.Getenv("E2E_LAB") == "" {
		t.Parallel()
	}
	keep := os.Getenv("E2E_KEEP") != ""
	home, err := os.MkdirTemp("", "e2e-home-")
	must(t, err)
	e := &env{t: t, home: home}
	t.Cleanup(func() {
		if keep {
			fmt.Fprintf(os.Stderr, "%s: kept its home, %s\n", t.Name(), home)
		} else {
			must(t, os.RemoveAll(home))
		}
	})
	if name := os.Getenv("E2E_LAB"); name != "" {
		e.Lab = reuseLab(t, name, options)
	} else {
		e.Lab = freshLab(t, options, keep)
	}
	t.Cleanup(func() {
		if t.Failed() {
			e.dump()
		}
	})
	return e
}

func freshLab(t *testing.T, options lab.Options, keep bool) *lab.Lab {
	t.Helper()
	name := "e2e-" + strings.ToLower(rand.Text()[:8])
	options.Transient = !keep
	l, err := lab.Up(t.Context(), name, options, os.Stderr)
	must(t, err)
	t.Cleanup(func() {
		if keep {
			fmt.Fprintf(os.Stderr, "%s: kept its lab; remove it with: bin/lab down --name %s\n", t.Name(), name)
		} else {
			must(t, lab.Down(name))
		}
	})
	return l
}

func reuseLab(t *testing.T, name string, want lab.Options) *lab.Lab {
	t.Helper()
	l, err := lab.Open(name)
	must(t, err)
	if l.Nodes < want.Nodes || l.Members < want.Members || l.MemberNodes < want.MemberNodes ||
		l.IPv6 != want.IPv6 || l.NoNodes != want.NoNodes || l.Kind != want.Kind || (want.ClusterDomain != "" && l.ClusterDomain != want.ClusterDomain) {
		t.Fatalf("E2E_LAB=%s has %+v, but the test needs %+v", name, l.Options, want)
	}
	return l
}

// in returns the same lab and user for a subtest.
func (e *env) in(t *testing.T) *env {
	sub := *e
	sub.t = t
	return &sub
}

// skip fails instead with CI=true, where a test that did not run must not look green.
func skip(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip with CI=true: %s", why)
	}
	t.Skip(why)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually repeats check until it returns nil.
func (e *env) eventually(what string, check func() error) {
	e.t.Helper()
	deadline := time.Now().Add(patience / 2)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			e.t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}
