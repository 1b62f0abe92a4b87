package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

// Uninstall removes what we created. Unless purge is set, etcd's data stays, with the keys and settings that go with it.
// The record goes last, so that a run that is cut short can be finished.
func Uninstall(request Request, purge bool) engine.Operation {
	u := &uninstall{session: newSession("uninstall", request), purge: purge}
	steps := []engine.Step{
		u.step("workloads", "Workloads", u.removeWorkloads),
		u.step("objects", "Services and Secrets", u.removing(removal.Supporting), "workloads"),
	}
	if purge {
		steps = append(steps,
			u.inspecting("etcd-purge-0", u.step(stepEtcdData, "etcd's data", u.purgeData, "workloads")),
			u.step("keys", "Keys and settings", u.removeKeys, "objects", stepEtcdData),
			// Not under the lock, which goes with the namespace.
			engine.Step{ID: "namespace", Title: "Namespace", Needs: []string{"keys"}, Timeout: u.config.Timeout.Duration(), Do: u.removeNamespace},
		)
	}
	return engine.Operation{
		Command: u.command,
		Target:  u.target(),
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: u.check},
			{Name: u.command, Do: u.begin, Steps: steps},
		},
		Finish: u.finish,
	}
}

type uninstall struct {
	*session
	purge bool
	// dataLeft says where a purge could not delete etcd's data.
	dataLeft []string
}

func (u *uninstall) check(ctx context.Context, emit event.Sink) (err error) {
	if u.request.Unavailable != nil {
		return u.request.Unavailable
	}
	host, namespace := u.request.Host, u.config.Namespace()
	if u.dataDir, err = u.config.DataDir(host.Context); err != nil {
		return err
	}
	if u.survey, err = preflight.Survey(ctx, host, namespace); err != nil {
		return err
	}
	if u.survey.Namespace == nil {
		return state.NotInstalled(ctx, host, namespace, nil)
	}
	if u.keys, err = state.LoadKeys(ctx, host, namespace); err != nil {
		return err
	}
	u.abandoned, err = state.Abandoned(ctx, host, namespace, emit)
	return err
}

func (u *uninstall) begin(ctx context.Context, _ event.Sink) error {
	if err := u.enter(ctx); err != nil {
		return err
	}
	if err := u.observer.Synced(ctx); err != nil || u.request.Stored == nil {
		return err
	}
	onEmptyDir := u.plan().EtcdOnEmptyDir()
	return u.remember(ctx, func(record *state.State) {
		record.Status, record.Operation = state.Uninstalled, state.Uninstall
		// The next Service gets its own.
		record.Facts.LoadBalancer = ""
		if onEmptyDir {
			record.HoldsData = false
			record.ForgetData()
		}
	})
}

func (u *uninstall) removing(group removal.Group) stepFunc {
	return func(ctx context.Context, _ *engine.Progress) error {
		objects, err := removal.List(ctx, u.host, u.config.Namespace(), group)
		if err != nil {
			return err
		}
		return deleteAll(ctx, u.host, objects)
	}
}

func (u *uninstall) removeWorkloads(ctx context.Context, progress *engine.Progress) error {
	if err := u.removing(removal.Workloads)(ctx, progress); err != nil {
		return err
	}
	return u.awaitNoPods(ctx, progress)
}

// awaitNoPods matters most for etcd: a second one on the same folder would corrupt it.
func (u *uninstall) awaitNoPods(ctx context.Context, progress *engine.Progress) error {
	total := 0
	return kube.Until(ctx, func() (bool, error) {
		left := slices.DeleteFunc(u.observer.Pods.Items(), func(pod *corev1.Pod) bool { return !manifests.IsOurs(pod) })
		total = max(total, len(left))
		status := engine.Status{Ready: total - len(left), Desired: total}
		if len(left) > 0 {
			status.Detail = fmt.Sprintf("pod %s on node %s has not stopped yet", left[0].Name, left[0].Spec.NodeName)
			status.Hint = "If that node is gone for good, delete its Node object, and run the same command again."
		}
		progress.Report(status)
		return len(left) == 0, nil
	}, u.observer.Pods)
}

func (u *uninstall) removeKeys(ctx context.Context, progress *engine.Progress) error {
	// The kubeconfig is worthless without the CA. One of another install is not ours to delete.
	path := filepath.Join(u.dataDir, config.KubeconfigName)
	if content, err := os.ReadFile(path); err == nil && isOurKubeconfig(content, u.keys) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return u.removing(removal.Keys)(ctx, progress)
}

func (u *uninstall) removeNamespace(ctx context.Context, progress *engine.Progress) error {
	namespace := u.survey.Namespace
	if reason := removal.WhyKeep(ctx, u.request.Host, namespace); reason != "" {
		progress.Emit.Infof("Namespace %s stays: %s.", namespace.Name, reason)
		return engine.Skip("kept")
	}
	if err := u.host.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}}); err != nil {
		return err
	}
	progress.Report(engine.Status{Detail: "the host is still deleting it", Hint: fault.CommandHint("See what holds it", cmdline.On(u.host, "").Kubectl("describe", "namespace", namespace.Name))})
	namespaces := kube.Watch[*corev1.Namespace](ctx, u.host.CoreV1().Namespaces(), kube.Named(namespace.Name))
	return kube.Until(ctx, func() (bool, error) { return len(namespaces.Items()) == 0, nil }, namespaces)
}

func (u *uninstall) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if u.lock != nil {
		defer u.lock.Release(ctx)
	}
	switch {
	case !result.OK:
	case u.purge && len(u.dataLeft) > 0:
		result.Outputs["dataLeft"] = strings.Join(u.dataLeft, "; ")
		result.Summary = fmt.Sprintf("Karmada is removed from %s, with its keys. Its data is not deleted from %s.", u.target(), result.Outputs["dataLeft"])
	case u.purge:
		result.Summary = fmt.Sprintf("Karmada is removed from %s, with its data and keys.", u.target())
	default:
		if err := u.remember(ctx, func(record *state.State) { record.Operation = "" }); err != nil {
			emit.Warnf("The end of the uninstall could not be recorded: %v", err)
		}
		result.Summary = fmt.Sprintf("Karmada is removed from %s. Its data, keys and settings are kept: install brings it back, and uninstall --purge-data deletes them.", u.target())
	}
}
