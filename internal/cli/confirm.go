package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui"
)

// interactive reports whether a person can answer a question.
func interactive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// needsYes is the error of a command that would have to ask, with nobody there to answer.
func needsYes() error {
	return fault.Usagef("there is no terminal to ask on").Hintf("Pass --yes to go ahead without questions.")
}

// confirm shows what is about to happen and, unless --yes was given, asks. Declining counts as an interrupt.
func (a *app) confirm(ctx context.Context, question, detail string) error {
	if a.yes || !interactive() {
		fmt.Fprint(a.stderr, detail)
		if a.yes {
			return nil
		}
		return needsYes()
	}
	if a.asked.retrying && a.asked.agreed == question+detail {
		return nil
	}
	a.asked.agreed = question + detail
	agreed, err := tui.Confirm(ctx, question, detail)
	if err == nil && !agreed {
		return fault.New("cancelled; nothing was changed").WithKind(fault.Interrupted)
	}
	return err
}

// asks reports whether this run stops to ask. JSON is for scripts, which must never be kept waiting.
func (a *app) asks() bool { return interactive() && !a.yes && !a.dryRun && a.progress != progressJSON }

// askAndRun shows what an operation on an install will do, and runs it if the user agrees. With --dry-run it only shows.
// A request that is unavailable runs without a question: it fails at once, and the events say why.
func (a *app) askAndRun(ctx context.Context, request steps.Request, question string, describe func(steps.Request) string, op engine.Operation) error {
	if request.Unavailable != nil {
		if a.dryRun {
			return request.Unavailable
		}
		return a.run(ctx, op)
	}
	var detail strings.Builder
	for line := range strings.Lines(describe(request)) {
		fmt.Fprintln(&detail, tui.Harmless(strings.TrimSuffix(line, "\n")))
	}
	detail.WriteString(cutOffWarning(ctx, request))
	if a.dryRun {
		_, err := fmt.Fprint(a.stdout, detail.String())
		return err
	}
	if err := a.confirm(ctx, question, detail.String()); err != nil {
		return err
	}
	return a.run(ctx, op)
}

func describeChanges(request steps.Request) string {
	var settings []string
	for _, change := range steps.Changes(request) {
		settings = append(settings, change.String())
	}
	return section("Settings that change", settings)
}

// cutOffWarning names the pull members whose agents the request would cut off, or is empty.
func cutOffWarning(ctx context.Context, request steps.Request) string {
	if request.Stored == nil || request.Stored.Status == state.Uninstalled {
		return ""
	}
	members := status.PullMembersCutOff(ctx, request.Host, request.Stored, manifests.Builder{Config: &request.Config, Facts: request.Stored.Facts})
	if len(members) == 0 {
		return ""
	}
	notice := status.CutOffWarning(members, cmdline.On(request.Host, request.Config.Namespace()))
	return tui.Harmless("Warning: " + notice.Text + "\n" + notice.Hint + "\n")
}

// planAndRun shows an operation's plan, and runs the operation if the user agrees. With --dry-run it only shows the plan.
func (a *app) planAndRun(ctx context.Context, op engine.Operation, question string) error {
	plan, err := op.Plan(ctx)
	switch {
	case err != nil && a.dryRun:
		return err
	case err != nil: // as a run, so that the events say why
		return a.run(ctx, op.Failing(err))
	case plan.NothingToDo:
		return a.run(ctx, op.Skipping(plan.Summary))
	case a.dryRun:
		_, err := fmt.Fprint(a.stdout, tui.Harmless(plan.String()))
		return err
	}
	if err := a.confirm(ctx, question, tui.Harmless(plan.String())); err != nil {
		return err
	}
	return a.run(ctx, op)
}
