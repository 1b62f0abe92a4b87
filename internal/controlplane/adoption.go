package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadactl"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Adoption takes over a control plane that karmadactl init made. Once its pods have stopped, the rest is an install.
type Adoption struct {
	Install
	// Found is nil if an earlier run has stored it.
	Found *karmadactl.Install
}

// NewAdoption has the run treat what it found as the stored install, so that every check guards its data.
func NewAdoption(r *Reconciler, found *karmadactl.Install) Adoption {
	if found != nil {
		r.unrecorded, r.Stored, r.record, r.keys = true, &found.Record, found.Record, found.Keys
	}
	return Adoption{Install{r}, found}
}

// decideNewFacts makes the decisions of a first install, except where karmadactl has made them.
func (a Adoption) decideNewFacts(ctx context.Context) {
	if a.Found == nil {
		return
	}
	theirs, facts := a.Stored.Facts, a.survey.Facts(ctx, a.Host, a.Config, nil)
	facts.DataID, facts.EtcdNodes, facts.NodePort, facts.Domain = theirs.DataID, theirs.EtcdNodes, theirs.NodePort, cmp.Or(theirs.Domain, facts.Domain)
	facts.NodeAddresses = slices.Concat(theirs.NodeAddresses, slices.DeleteFunc(facts.NodeAddresses, func(address string) bool { return slices.Contains(theirs.NodeAddresses, address) }))
	a.Stored.Facts = facts
}

// Plan reads only.
func (a Adoption) Plan(ctx context.Context) (engine.Plan, error) {
	if a.Found == nil {
		return a.plan(ctx, engine.Plan{Summary: fmt.Sprintf("The adoption of Karmada on %s will be finished.", a.Target())}), nil
	}
	a.decideNewFacts(ctx)
	a.decideFacts(ctx)
	plan := engine.Plan{Summary: fmt.Sprintf("Karmada %s on %s will be adopted, after a backup. Its API pauses for about a minute; workloads on members keep running.", a.Config.KarmadaVersion, a.Target())}
	var carried, workloads []string
	for _, change := range config.Diff(config.Default(), a.Stored.Config) {
		carried = append(carried, change.String())
	}
	for _, name := range a.Config.Enabled() {
		workloads = append(workloads, string(name))
	}
	plan.Explain("What stays", "the data: "+preflight.Storage(a.Config), "the address: "+a.Manifests().Endpoint(), "the CAs, and so every kubeconfig, token and member")
	plan.Explain("Settings read from the install (default -> found)", carried...)
	plan.Explain("Workloads that are replaced, with the same images and without root", workloads...)
	plan.Explain("Also replaced", "karmadactl's Secrets: each component gets a certificate of its own")
	plan = a.plan(ctx, plan)
	plan.Findings = append(plan.Findings, a.Found.Findings...)
	return plan, nil
}

// Check refuses an adoption whose install would fail, while karmadactl's pods still serve.
func (a Adoption) Check(ctx context.Context, emit event.Sink) error {
	a.decideNewFacts(ctx)
	_, err := a.check(ctx, emit, state.Adopt, a.checkSameVersions())
	return err
}

// Begin takes the backup, and stores the keys and the settings, so that a rerun needs none of karmadactl's objects.
func (a Adoption) Begin(ctx context.Context, emit event.Sink) error {
	if a.Found != nil {
		if err := a.saveCRDs(ctx); err != nil {
			return err
		}
		if err := a.backUp(ctx, emit, a.Stored, "adoption"); err != nil {
			if !slices.Contains(a.Config.IgnoreChecks, preflight.BackupCheck) || ctx.Err() != nil {
				return fault.Refusef("the backup before the adoption failed: %v", err).Hintf("Karmada runs as before. Fix that, or pass --ignore-checks %s to continue without one.", preflight.BackupCheck)
			}
			emit.Warnf("Continuing without a backup: %v", err)
		}
		if err := a.setPeerURL(ctx); err != nil {
			return fmt.Errorf("cannot update etcd's member: %w", err)
		}
	}
	return a.begin(ctx, emit, func(*state.State) {})
}

// setPeerURL is for a later resize. A single member does not use that address.
func (a Adoption) setPeerURL(ctx context.Context) error {
	if a.Config.Etcd.IsExternal() {
		return nil
	}
	client, done, err := a.connectToData(ctx, a.Manifests())
	if err != nil {
		return err
	}
	defer done()
	return client.SetPeerURL(ctx, a.Manifests().EtcdPeerURL(0))
}

// TryDirectory runs the Job for etcd's directory early, so that a refusal comes while Karmada still serves.
func (a Adoption) TryDirectory(ctx context.Context, progress *engine.Progress) error {
	if m := a.Manifests(); m.EtcdOnHostPath() {
		return a.observer.RunJob(ctx, m.PrepareJob(0), progress)
	}
	return engine.Skip("no hostPath")
}

// StopWorkloads deletes karmadactl's, whose selectors cannot be changed. etcd stops last, and its volume stays.
func (a Adoption) StopWorkloads(ctx context.Context, progress *engine.Progress) error {
	names := slices.DeleteFunc(slices.Clone(config.ComponentNames), func(name config.Name) bool { return name == config.NameEtcd })
	progress.Report(engine.Status{Detail: "stopping the servers and controllers"})
	// They hold no data, and open watches would keep an API server for all of its 30 s.
	err := kube.Parallel(ctx, names, func(ctx context.Context, name config.Name) error { return a.stop(ctx, kube.Deployments, name, 5) })
	if err != nil || a.Config.Etcd.IsExternal() {
		return err
	}
	progress.Report(engine.Status{Detail: "stopping etcd"})
	return a.stop(ctx, kube.StatefulSets, config.NameEtcd, corev1.DefaultTerminationGracePeriodSeconds)
}

// stop deletes in the foreground, so that the workload is gone only once its pods are.
func (a Adoption) stop(ctx context.Context, kind kube.Kind, name config.Name, graceSeconds int64) error {
	namespace := a.Config.Namespace()
	workloads := a.client.Dynamic.Resource(kind.GroupVersionResource).Namespace(namespace)
	workload, err := workloads.Get(ctx, string(name), metav1.GetOptions{})
	if err == nil {
		err = workloads.Delete(ctx, string(name), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	}
	if err == nil {
		err = a.client.CoreV1().Pods(namespace).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds}, metav1.ListOptions{LabelSelector: karmadactl.PodsOf(name)})
	}
	if err == nil {
		err = kube.AwaitGone(ctx, workloads, workload)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot stop %s %s: %w", kind.Name, name, err)
	}
	return nil
}

// TakeObjects keeps the Services, for their addresses, and the claim. The Secrets go, since an apply would leave the CAs' keys in them.
func (a Adoption) TakeObjects(ctx context.Context, progress *engine.Progress) error {
	m := a.Manifests()
	unused := append(m.Secrets(),
		&corev1.Secret{ObjectMeta: manifests.Meta(a.Config.Namespace(), "etcd-cert")},
		&corev1.Service{ObjectMeta: manifests.Meta(a.Config.Namespace(), string(config.NameKubeControllerManager))})
	if err := kube.Parallel(ctx, unused, a.client.Delete); err != nil {
		return err
	}
	err := kube.Parallel(ctx, append(m.Services(), m.EtcdVolumes()...), func(ctx context.Context, object kube.Object) error {
		resource, err := a.client.Resource(object)
		if err != nil {
			return err
		}
		labels := map[string]*string{}
		for key, value := range object.GetLabels() {
			labels[key] = &value
		}
		if _, err = resource.Patch(ctx, object.GetName(), types.MergePatchType, kube.Metadata{Labels: labels}.Patch(), metav1.PatchOptions{}); apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err == nil && m.EtcdUsesClaims() { // its files belong to root, which fsGroup changes only on some volumes
		err = a.observer.RunJob(ctx, m.PrepareJob(0), progress)
	}
	if err != nil {
		return err
	}
	return a.updateState(ctx, func(record *state.State) { record.Operation = state.Install })
}

// Finish adds the advice to replace the keys that karmadactl has spread.
func (a Adoption) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if a.Install.Finish(ctx, emit, result); result.OK {
		emit.Infof("karmadactl's admin kubeconfig still works, and its key also signs tokens. To end that, replace the keys: %s", a.Commands().Installer("certs", "rotate-ca"))
		result.Next = []string{a.Commands().Installer("status"), a.Commands().Installer("config", "export")}
	}
}
