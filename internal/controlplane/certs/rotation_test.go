package certs

import (
	"fmt"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/controlplanetest"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
)

func TestEachStageOfARotationAllowsOnlyItsNextPhase(t *testing.T) {
	keys := controlplanetest.Keys(t)
	type decision struct {
		refusal, backup string
		recorded        state.Rotation
	}
	for stage, want := range map[state.Rotation]struct{ first, end decision }{
		"":                       {decision{backup: "rotation", recorded: state.RotationStarted}, decision{refusal: "no rotation is under way"}},
		state.RotationStarted:    {decision{recorded: state.RotationStarted}, decision{refusal: "first phase of the rotation has not finished"}},
		state.RotationPrepared:   {decision{recorded: state.RotationPrepared}, decision{backup: "rotation-end", recorded: state.RotationCompleting}},
		state.RotationCompleting: {decision{refusal: "end of the last rotation has not finished"}, decision{recorded: state.RotationCompleting}},
	} {
		in := controlplanetest.Running(keys, func(stored *state.State, _ *config.Config) { stored.Rotation = stage })
		for i, decide := range []controlplane.Decide{Rotation, RotationEnd} {
			name, want := fmt.Sprintf("phase %d at stage %q", i+1, stage), []decision{want.first, want.end}[i]
			op, err := decide(t.Context(), in)
			if controlplanetest.WantRefusal(t, name, err, want.refusal); err != nil {
				continue
			}
			record := op.From.State()
			op.Record(&record)
			if op.Backup.Before != want.backup || op.Backup.Required != (want.backup != "") || record.Rotation != want.recorded || record.Status != state.Unfinished {
				t.Errorf("%s: backup %+v, and it records %q as %s", name, op.Backup, record.Rotation, record.Status)
			}
		}
	}
}

func TestAGivenCABecomesTheNextOne(t *testing.T) {
	keys, other := controlplanetest.Keys(t), controlplanetest.Keys(t)
	given := func(ca pki.Pair) *controlplane.Installation {
		return controlplanetest.Running(keys, func(*state.State, *config.Config) {}).With(func(start *controlplane.Start) { start.Files.Keys = pki.Keys{pki.CA: ca} })
	}
	_, err := Rotation(t.Context(), given(keys[pki.CA]))
	controlplanetest.WantRefusal(t, "the current CA", err, "the CA that the install has now")

	in := given(other[pki.CA])
	op, err := Rotation(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	if files := op.From.Files; files.NextCA.Fingerprint() != other[pki.CA].Fingerprint() || len(files.Keys) > 0 {
		t.Error("the given CA would replace the current one at once")
	}
	if len(in.Files.Keys) != 1 {
		t.Error("the decision has changed the install that it was given")
	}
	record := op.From.State()
	if op.Record(&record); record.Facts.InstallID != in.Manifests().InstallID() {
		t.Error("the install would get another identity with its CA")
	}
}
