package recovery

import (
	"errors"
	"slices"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/controlplanetest"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func backupOf(keys pki.Keys) *backupfile.File {
	stored := controlplanetest.Running(keys, func(stored *state.State, _ *config.Config) { stored.Facts.NodePort = 31000 }).Stored
	return &backupfile.File{Install: backupfile.Install{State: stored, Keys: keys}, DataID: stored.Facts.DataID}
}

func TestARestoreReplacesOnlyItsOwnInstall(t *testing.T) {
	keys, otherKeys := controlplanetest.Keys(t), controlplanetest.Keys(t)
	for name, test := range map[string]struct {
		keys    pki.Keys
		edit    func(*state.State, *config.Config)
		refusal string
	}{
		"in place":             {keys, func(*state.State, *config.Config) {}, ""},
		"after lost data":      {keys, func(s *state.State, _ *config.Config) { s.Facts.DataID = "empty" }, ""},
		"after a rotation":     {otherKeys, func(*state.State, *config.Config) {}, ""},
		"another install":      {otherKeys, func(s *state.State, _ *config.Config) { s.Facts.DataID = "other" }, "holds another install"},
		"one that has no data": {otherKeys, func(s *state.State, _ *config.Config) { s.Facts.DataID, s.HoldsData = "", false }, ""},
		"another version":      {keys, func(_ *state.State, c *config.Config) { c.KarmadaVersion = "v1.18.2" }, "restore does not change it"},
		"another namespace":    {keys, func(_ *state.State, c *config.Config) { c.Components.APIServer.Networking.Namespace = "other" }, "name that namespace"},
	} {
		controlplanetest.WantRefusal(t, name, checkFits(controlplanetest.Running(test.keys, test.edit), backupOf(keys)), test.refusal)
	}
}

func TestWhatARestoreStartsFrom(t *testing.T) {
	old, rotated := controlplanetest.Keys(t), controlplanetest.Keys(t)
	for holdsData, want := range map[bool]struct {
		keys   pki.Keys
		effect event.Effect
	}{true: {rotated, event.EffectOverwrite}, false: {old, event.EffectCreate}} {
		for sameHost, port := range map[bool]int32{true: 31000, false: 0} {
			found := controlplanetest.Running(rotated, func(s *state.State, _ *config.Config) { s.HoldsData, s.Facts.EtcdNodes = holdsData, []string{"gone"} })
			in, err := startingFrom(found, backupOf(old), sameHost)
			if err != nil {
				t.Fatal(err)
			}
			facts, changes := in.State().Facts, planRestore(in, backupOf(old), sameHost).Changes()
			if in.Keys()[pki.CA].Fingerprint() != want.keys[pki.CA].Fingerprint() {
				t.Errorf("with data %t, it has the wrong CA", holdsData)
			}
			if facts.NodePort != port || !slices.Equal(facts.EtcdNodes, []string{"a"}) || facts.EtcdSeed.Database == "" || changes[0].Effect != want.effect {
				t.Errorf("with data %t and the same host %t: port %d, nodes %v, %v", holdsData, sameHost, facts.NodePort, facts.EtcdNodes, changes)
			}
		}
	}
}

func TestWhatResumeDoesAtEachStage(t *testing.T) {
	for _, test := range []struct {
		restoring             state.Restoring
		refusal               string
		nothingToDo, compares bool
	}{
		{nothingToDo: true},
		{restoring: state.Restoring{Stage: state.Loading}, refusal: "has not finished"},
		{restoring: state.Restoring{Stage: state.Held}, compares: true},
		{restoring: state.Restoring{Stage: state.Resuming}},
		{restoring: state.Restoring{Stage: state.Resuming, KeepMembers: true}, compares: true}, // an earlier release has stopped there
	} {
		op, err := new(Resume).Decide(t.Context(), controlplanetest.Running(nil, func(s *state.State, _ *config.Config) { s.Restoring = test.restoring }))
		if controlplanetest.WantRefusal(t, string(test.restoring.Stage), err, test.refusal); err != nil {
			continue
		}
		record := op.From.State()
		if op.Record != nil {
			op.Record(&record)
		}
		held := record.Restoring.Stage == state.Held
		if op.Plan.NothingToDo != test.nothingToDo || (op.MorePlan != nil) != test.compares || (op.Backup.Before != "") != test.compares || held != test.compares {
			t.Errorf("%+v gives %+v, with backup %+v and stage %s", test.restoring, op.Plan, op.Backup, record.Restoring.Stage)
		}
	}
}

func TestTheHoldEndsOnlyWithAChoiceForEveryMember(t *testing.T) {
	in := controlplanetest.Running(nil, func(*state.State, *config.Config) {})
	differs := &comparison{snapshot: &snapshot{}, differences: []*difference{{member: "east", effect: rolledBack, work: &work{bound: true}}}}
	down := &comparison{snapshot: &snapshot{}, unreadable: map[string]error{"west": errors.New("no answer")}}
	for name, test := range map[string]struct {
		Choice
		compared *comparison
		refusal  string
	}{
		"nothing differs":    {Choice{}, &comparison{snapshot: &snapshot{}}, ""},
		"no choice":          {Choice{}, differs, "1 object rolled back"},
		"overwrite":          {Choice{Overwrite: true}, differs, ""},
		"keep":               {Choice{KeepMembers: true}, differs, ""},
		"a member is down":   {Choice{Overwrite: true}, down, "west cannot be compared"},
		"and is ignored":     {Choice{Ignored: []string{"west"}}, down, ""},
		"another is ignored": {Choice{Ignored: []string{"east"}}, down, "west cannot be compared"},
	} {
		plan := (&Resume{Choice: test.Choice}).describe(in, test.compared)
		controlplanetest.WantRefusal(t, name, firstConflict(plan.Findings), test.refusal)
	}
}
