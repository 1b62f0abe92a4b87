// Package backup takes the backups of an install: the one that the user asks for, and those before a change. backupfile is their format.
package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Target is where a backup goes. One of the first three fields is set.
type Target struct {
	File   string
	Stream io.Writer
	// Directory gets a file that is named by the install and the time. Keep, if set, is how many of those stay.
	Directory string
	Keep      int
}

func (t Target) String() string { return cmp.Or(t.File, t.Directory, "standard output") }

// Command writes an install to a Target. It takes no lock, and stops nothing.
type Command struct {
	Request controlplane.Request
	Target

	in      *controlplane.Installation
	source  *discover.Karmada
	summary string
}

// Plan reads only.
func (c *Command) Plan(ctx context.Context) (plan engine.Plan, err error) {
	if err := c.open(ctx); err != nil {
		return plan, err
	}
	plan.Findings = c.notHeld()
	plan.Summary = fmt.Sprintf("The data, keys, settings and CRDs of Karmada on %s will be written to %s. Nothing stops.", c.Request.Target(), c.Target)
	if c.Keep > 0 {
		plan.Summary += fmt.Sprintf(" Only the latest %d backups of this install stay there.", c.Keep)
	}
	if _, err := os.Stat(c.File); err == nil {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("%s exists, and will be replaced.", c.File))
	}
	return plan, nil
}

// Check is the first phase.
func (c *Command) Check(ctx context.Context, emit event.Sink) error {
	if err := c.open(ctx); err != nil {
		return err
	}
	engine.Plan{Findings: c.notHeld()}.Emit(emit)
	return nil
}

// notHeld names the settings of another tool's install that a restore would lack.
func (c *Command) notHeld() (findings []fault.Finding) {
	for _, finding := range c.source.Findings {
		findings = append(findings, fault.Warning.Findingf("A restore will differ from this install: %s.", finding.Cause))
	}
	return findings
}

// open refuses an install that has nothing to back up, and a path that no file can take.
func (c *Command) open(ctx context.Context) (err error) {
	if c.in, err = controlplane.Open(ctx, "backup", c.Request); err != nil {
		return err
	}
	in := c.in
	if in.KeysHidden {
		return preflight.KeysHidden.Err().WithKind(fault.Refused)
	}
	finding, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	if c.source, err = discover.Find(finding, in.Host, in.Config.Namespace()); err != nil {
		return kube.Unreachable(in.Host, err)
	}
	switch info, err := os.Stat(c.File); {
	case err == nil && !info.Mode().IsRegular():
		return fault.Refusef("%s exists, and is not a regular file", c.File).Hintf("Give the name of the file to write.")
	case c.source.Record.Restoring.Stage == state.Loading:
		return c.source.Record.Blocks(state.Install, in.Commands())
	case !c.source.Record.HoldsData || !c.source.IsForeign() && in.Keys()[pki.CA].Key == nil:
		return fault.Refusef("the install has no data or no keys to back up").WithCommand("See", in.Commands().Installer("status"))
	}
	if directory := cmp.Or(c.Directory, filepath.Dir(c.File)); c.Stream == nil {
		if err := preflight.Writable(directory); err != nil {
			return fault.Refusef("cannot write to %s: %v", directory, err)
		}
	}
	return nil
}

// Write is the one step.
func (c *Command) Write(ctx context.Context, progress *engine.Progress) error {
	// Several installs may share a directory, so each has its identity in the names.
	prefix := fmt.Sprintf("karmada-%.4x-", sha256.Sum256([]byte(c.source.Manifests.InstallID())))
	if c.Directory != "" {
		c.File = filepath.Join(c.Directory, prefix+time.Now().UTC().Format(TimeInName)+".backup")
	}
	to := toFile(c.File)
	if c.Stream != nil {
		to = func(write func(io.Writer) error) error { return write(c.Stream) }
	}
	objects, err := write(ctx, c.in, c.source, to, progress.Emit, progress)
	if err != nil {
		return err
	}
	where := c.Target.String()
	if info, err := os.Stat(c.File); err == nil {
		where += fmt.Sprintf(" (%s)", humanize.IBytes(uint64(info.Size())))
	}
	c.summary = fmt.Sprintf("Saved %d objects of %s in %s. %s", objects, c.in.Target(), where, describeEncryption(c.in))
	if c.Keep > 0 {
		if err := prune(c.File, regexp.MustCompile(`^`+prefix+`\d{8}-\d{6}\.backup$`), c.Keep); err != nil {
			progress.Emit.Warnf("Older backups were not all deleted: %v", err)
		}
	}
	return nil
}

// Finish adds the summary.
func (c *Command) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if result.OK {
		result.Summary = c.summary
	}
	if result.OK && c.Stream == nil {
		result.Outputs["backup"], _ = filepath.Abs(c.File)
	}
}
