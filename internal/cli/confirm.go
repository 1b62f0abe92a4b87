package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui"
)

// interactive reports whether a person can answer a question.
func interactive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// needsYes is the error of a command that would have to ask, with nobody there to answer.
func needsYes() error {
	return fault.Usagef("there is no terminal to ask on").Hintf("Pass --yes to continue without questions.")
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

// planAndRun shows an operation's plan, and runs the operation if the user agrees.
func (a *app) planAndRun(ctx context.Context, op engine.Operation, question string) error {
	if a.dryRun {
		return a.run(ctx, op)
	}
	plan, err := op.Plan(ctx)
	err = cmp.Or(err, plan.Offline)
	switch {
	case err != nil: // the failure is run as an operation, so that the events have its cause
		if slices.ContainsFunc(plan.Findings, func(finding fault.Finding) bool { return finding.Severity == fault.Conflict }) {
			fmt.Fprintln(a.stderr, printable.Text(plan.String())) // the user needs the plan to decide on the conflict
		}
		return a.run(ctx, op.Failing(err))
	case plan.NothingToDo:
		return a.run(ctx, op.Skipping(plan.Summary))
	}
	if err := a.confirm(ctx, question, printable.Text(plan.String())); err != nil {
		return err
	}
	op.Consent.Shown = &plan
	return a.run(ctx, op)
}
