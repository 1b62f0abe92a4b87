// Package backup takes the backups of an install: the one that the user asks for, and those before a change. backupfile is their format.
package backup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Command writes an install to one file. It takes no lock, and stops nothing.
type Command struct {
	Request controlplane.Request
	Path    string

	in      *controlplane.Installation
	summary string
}

// Plan reads only.
func (c *Command) Plan(ctx context.Context) (plan engine.Plan, err error) {
	if _, err := c.open(ctx); err != nil {
		return plan, err
	}
	plan.Summary = fmt.Sprintf("The data, keys, settings and CRDs of Karmada on %s will be written to %s. Nothing stops.", c.Request.Target(), c.Path)
	if _, err := os.Stat(c.Path); err == nil {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("%s exists, and will be replaced.", c.Path))
	}
	return plan, nil
}

// Check is the first phase.
func (c *Command) Check(ctx context.Context, _ event.Sink) (err error) {
	c.in, err = c.open(ctx)
	return err
}

// open refuses an install that has nothing to back up, and a path that no file can take.
func (c *Command) open(ctx context.Context) (*controlplane.Installation, error) {
	in, err := controlplane.Open(ctx, "backup", c.Request)
	if err == nil {
		err = in.MustExist(ctx)
	}
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(c.Path); {
	case err == nil && !info.Mode().IsRegular():
		return nil, fault.Refusef("%s exists, and is not a regular file", c.Path).Hintf("Give the name of the file to write.")
	case in.KeysHidden:
		return nil, preflight.KeysHidden.Err().WithKind(fault.Refused)
	case in.Stored.Restoring.Stage == state.Loading:
		return nil, in.Stored.Blocks(state.Install, in.Commands())
	case !in.HoldsData() || in.Keys()[pki.CA].Key == nil:
		return nil, fault.Refusef("the install has no data or no keys to back up").WithCommand("See", in.Commands().Installer("status"))
	}
	if err := preflight.Writable(filepath.Dir(c.Path)); err != nil {
		return nil, fault.Refusef("cannot write to %s: %v", filepath.Dir(c.Path), err)
	}
	return in, nil
}

// Write is the one step.
func (c *Command) Write(ctx context.Context, progress *engine.Progress) error {
	objects, err := write(ctx, c.in, Of(c.in.Stored), c.Path, progress.Emit, progress)
	if err != nil {
		return err
	}
	info, err := os.Stat(c.Path)
	if err == nil {
		c.summary = fmt.Sprintf("Saved %d objects of %s in %s (%s). %s", objects, c.in.Target(), c.Path, humanize.IBytes(uint64(info.Size())), describeEncryption(c.in))
	}
	return err
}

// Finish adds the summary.
func (c *Command) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if result.OK {
		result.Summary = c.summary
		result.Outputs["backup"], _ = filepath.Abs(c.Path)
	}
}
