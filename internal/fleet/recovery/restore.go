package recovery

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Restore puts a backup into etcd while no API server runs. The steps of Resume continue from there.
type Restore struct {
	File *backupfile.File
	// Resume has nothing chosen, so the control plane stays held unless no member differs.
	Resume *Resume

	// endedUsers are those in the backup that the load has left out, and usersKnown says whether they had been revoked.
	endedUsers []users.Stored
	usersKnown bool
}

// Decide refuses a restore that would replace another install, or that could not restart etcd.
func (r *Restore) Decide(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	op.Plan = DescribeBackup(r.File)
	hostID, err := in.HostID(ctx)
	if err != nil {
		return op, kube.Unreachable(in.Host, err)
	}
	sameHost := hostID != "" && hostID == r.File.HostID
	if err := checkFits(in, r.File); err != nil {
		return op, err
	}
	if in, err = startingFrom(in.WithHostFacts(ctx), r.File, sameHost); err != nil {
		return op, err
	}
	op = controlplane.Operation{
		From: in, Kind: state.Restore, Plan: op.Plan.Join(planRestore(in, r.File, sameHost)),
		Checks: []controlplane.Check{
			etcd.NewClusterCheck(in),
			{Name: "versions", Run: func(context.Context) error { return in.Manifests().CheckOnePrefix() }},
		},
		Prepare: r.prepare, Summarize: r.summarize,
	}
	return op, checkEtcdNodes(ctx, in)
}

func planRestore(in *controlplane.Installation, file *backupfile.File, sameHost bool) (plan engine.Plan) {
	data := event.Change{
		Effect: event.EffectCreate, Cluster: event.OnHost, Object: string(config.NameEtcd),
		Detail: fmt.Sprintf("Karmada is installed on %s with the backup's data and keys, and with etcd as %s.", in.Target(), preflight.Storage(in.Config)),
	}
	if in.HoldsData() {
		data.Effect = event.EffectOverwrite
		data.Detail = fmt.Sprintf("Karmada on %s stops, and the backup replaces all of its data. What it holds now is backed up first, if that can be read.", in.Target())
	}
	plan.Add("Restore", data, event.Change{Detail: "No member is written to while it differs from the backup. The control plane is then held, until resume."})
	api, address := in.Config.Components.APIServer, in.Manifests().Endpoint()
	if !in.HoldsData() && !sameHost && api.AdvertiseAddress+api.AdvertiseURL != "" && address == backedUp(file).Endpoint() {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("The API keeps the address %s, which was given for another host.", address).
			WithHint("Point that address at this host, or give another with --karmada-apiserver-advertise-url or --karmada-apiserver-advertise-address."))
	}
	return plan
}

// prepare backs up what the restore replaces. Its marks say that etcd's data is not to be used.
func (r *Restore) prepare(ctx context.Context, run *controlplane.Locked, emit event.Sink) (mark func(*state.State), err error) {
	restoring := run.State().Restoring
	switch {
	case restoring.Stage == state.Loading: // an earlier run has done this
	case run.HoldsData():
		restoring, err = saveCurrentData(ctx, run, emit)
	default:
		restoring = state.Restoring{OldAddress: backedUp(r.File).Endpoint()}
		err = guardExternalEtcd(ctx, run, r.File, emit)
	}
	if err != nil {
		return nil, err
	}
	restoring.Checksum, restoring.Taken, restoring.Stage = r.File.Checksum, r.File.Taken, state.Loading
	// The backup's Secrets need its own key. Until now the host's was needed, for the backup above.
	if key := r.File.Keys[pki.Encryption]; key.Key != nil && !bytes.Equal(key.Key, run.Keys()[pki.Encryption].Key) {
		keys := maps.Clone(run.Keys())
		keys[pki.Encryption] = key
		err = run.SaveKeys(ctx, keys)
	}
	return func(record *state.State) {
		record.Status, record.Operation, record.Restoring = state.Unfinished, state.Restore, restoring
		record.Verified, record.BeforeUpgrade, record.EtcdPods, record.Replacing = state.VersionsOf(run.Config), nil, 0, state.Replacing{}
		record.Facts.KnowEncryptionKey(run.Config) // every API server stops before the load
	}, err
}

// StartEstimators brings back those of the backup.
func (r *Restore) StartEstimators(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	plane, err := karmada.Connect(run.Client, run.Manifests())
	if err != nil {
		return err
	}
	return kube.Parallel(ctx, slices.Collect(maps.Keys(r.File.EstimatorKubeconfigs)), func(ctx context.Context, name string) error {
		return member.RestoreEstimator(ctx, plane, name, r.File.EstimatorKubeconfigs[name])
	})
}

// summarize says what the backup could not bring back.
func (r *Restore) summarize(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
	r.Resume.Summarize(ctx, run, emit, result)
	result.Summary = fmt.Sprintf("The backup from %s is restored. %s", r.File.Taken.Format(time.RFC3339), result.Summary)
	var names, commands []string
	for _, user := range r.endedUsers {
		names = append(names, user.Name)
		commands = append(commands, run.Commands().Installer("kubeconfig", user.Flags()...))
	}
	switch {
	case len(names) == 0:
	case r.usersKnown:
		result.Summary += fmt.Sprintf(" These users were revoked after the backup, and their old tokens stay invalid: %s.", fault.FirstFew(names))
	default:
		result.Summary += " The users' tokens have ended, since any may have been revoked after the backup. The last commands issue new ones."
		result.Next = append(result.Next, commands...)
	}
	running, _ := backup.EstimatedMembers(ctx, run.Installation)
	for _, name := range r.File.Estimators {
		if !slices.Contains(running, name) {
			join := run.Commands().Installer("join", name, "--estimator", "--cluster-kubeconfig", "FILE")
			emit(fault.Warning.Findingf("Member %s had an estimator, which this backup does not hold.", name).
				WithHint(fault.CommandHint("Once the control plane runs, join it again, with --mode pull if it has an agent", join)).Notice())
		}
	}
}
