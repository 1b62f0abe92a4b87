package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/removal"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Uninstall removes what karmada-install created.
type Uninstall struct {
	*Installation
	// Purge also deletes etcd's data, the keys and the stored settings.
	Purge bool

	dataDir string
	// dataLeft says where a purge could not delete etcd's data.
	dataLeft []string
}

// Plan reads only.
func (u *Uninstall) Plan(ctx context.Context) (engine.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	plan, err := removal.Plan(ctx, u.Host, u.Config.Namespace(), u.Stored, u.Purge)
	return plan, kube.Unreachable(u.Host, err)
}

// Check refuses if there is no install, or if another run is changing it.
func (u *Uninstall) Check(ctx context.Context, emit event.Sink) (err error) {
	if u.dataDir, err = u.Config.DataDir(u.Host.Context); err != nil {
		return err
	}
	if u.survey.Namespace == nil {
		return state.NotInstalled(ctx, u.Host, u.Config.Namespace(), nil)
	}
	if u.keysHidden {
		return preflight.KeysHidden.Err()
	}
	if u.Stored.IsBeingAdopted() {
		return u.Stored.Blocks(state.Uninstall, u.Commands())
	}
	if !u.Purge && u.Stored != nil && u.Stored.Replacing.Pod != "" { // a later install could not start etcd without that member
		return u.Stored.UnfinishedReplacement(u.Commands())
	}
	return u.checkNoOtherRun(ctx, emit)
}

// Begin takes the lock, and records the uninstall as unfinished.
func (u *Uninstall) Begin(ctx context.Context, _ event.Sink) error {
	if err := u.Lock(ctx); err != nil {
		return err
	}
	if err := u.observer.Synced(ctx); err != nil || u.Stored == nil {
		return err
	}
	onEmptyDir := u.Manifests().EtcdOnEmptyDir()
	return u.updateState(ctx, func(record *state.State) {
		record.Status, record.Operation = state.Uninstalled, state.Uninstall
		// The next Service gets its own.
		record.Facts.LoadBalancer = ""
		if onEmptyDir {
			record.HoldsData = false
			record.ForgetData()
		}
	})
}

func (u *Uninstall) remove(ctx context.Context, group removal.Group) error {
	objects, err := removal.List(ctx, u.client, u.Config.Namespace(), group)
	if err != nil {
		return err
	}
	return deleteAll(ctx, u.client, objects)
}

// RemoveWorkloads also waits until their pods are gone.
func (u *Uninstall) RemoveWorkloads(ctx context.Context, progress *engine.Progress) error {
	if err := u.remove(ctx, removal.Workloads); err != nil {
		return err
	}
	return u.awaitNoPods(ctx, progress)
}

// RemoveSupporting deletes the Services, and the Secrets and ConfigMaps that a later install can make again.
func (u *Uninstall) RemoveSupporting(ctx context.Context, _ *engine.Progress) error {
	return u.remove(ctx, removal.Supporting)
}

func (u *Uninstall) awaitNoPods(ctx context.Context, progress *engine.Progress) error {
	return u.awaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return manifests.IsManaged(pod) })
}

// RemoveKeys deletes the state last, so that a run that is stopped can be finished.
func (u *Uninstall) RemoveKeys(ctx context.Context, _ *engine.Progress) error {
	// The kubeconfig is of no use without the CA. That of another install is kept.
	path := filepath.Join(u.dataDir, config.KubeconfigName)
	if content, err := os.ReadFile(path); err == nil && trustsCA(content, u.keys) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return u.remove(ctx, removal.Keys)
}

// RemoveNamespace keeps a namespace that someone else created or uses.
func (u *Uninstall) RemoveNamespace(ctx context.Context, progress *engine.Progress) error {
	namespace := u.survey.Namespace
	if reason := removal.WhyKeep(ctx, u.Host, namespace); reason != "" {
		progress.Emit.Infof("Namespace %s stays: %s.", namespace.Name, reason)
		return engine.Skip("kept")
	}
	if err := u.client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}}); err != nil {
		return err
	}
	progress.Report(engine.Status{Detail: "the host is still deleting it", Hint: fault.CommandHint("See what blocks its deletion", cmdline.On(u.client, "").Kubectl("describe", "namespace", namespace.Name))})
	namespaces := kube.Watch[*corev1.Namespace](ctx, u.client.CoreV1().Namespaces(), kube.Named(namespace.Name))
	return kube.Until(ctx, func() (bool, error) { return len(namespaces.Items()) == 0, nil }, namespaces)
}

// Finish releases the lock, and adds the summary.
func (u *Uninstall) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	defer u.Unlock(ctx)
	switch {
	case !result.OK:
	case u.Purge && len(u.dataLeft) > 0:
		result.Outputs["dataLeft"] = strings.Join(u.dataLeft, "; ")
		result.Summary = fmt.Sprintf("Karmada is removed from %s, with its keys. Its data is not deleted from %s.", u.Target(), result.Outputs["dataLeft"])
	case u.Purge:
		result.Summary = fmt.Sprintf("Karmada is removed from %s, with its data and keys.", u.Target())
	default:
		if err := u.updateState(ctx, func(record *state.State) { record.Operation = "" }); err != nil {
			emit.Warnf("The end of the uninstall could not be recorded: %v", err)
		}
		kept := "Its data, keys and settings are kept: install restores it"
		if u.Manifests().EtcdOnEmptyDir() {
			kept = "Its data was on emptyDir, and is deleted. Its keys and settings are kept: install starts it empty"
		}
		result.Summary = fmt.Sprintf("Karmada is removed from %s. %s, and uninstall --purge-data deletes them.", u.Target(), kept)
	}
}
