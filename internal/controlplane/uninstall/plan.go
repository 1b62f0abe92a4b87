package uninstall

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// plan lists what an uninstall would remove and keep, a line for each kind. stored is nil if only some objects remain.
func plan(ctx context.Context, host *kube.Cluster, namespace string, stored *state.State, purge bool) (engine.Plan, error) {
	var removed, data []string
	for _, group := range []Group{Workloads, Supporting, Data, Keys} {
		objects, err := list(ctx, host, namespace, group)
		if err != nil {
			return engine.Plan{}, err
		}
		if group < Data {
			removed = append(removed, namesOf(objects)...)
		} else {
			data = append(data, namesOf(objects)...)
		}
	}
	if found, err := host.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); err == nil && purge && manifests.IsManaged(found) {
		data = append(data, "Namespace "+namespace+", unless it holds objects of others")
	}
	target := host.Context + "/" + namespace
	plan := engine.Plan{Summary: "Uninstalling Karmada from " + target + "."}
	if stored != nil {
		installed, err := stored.Manifests(ctx, host)
		if err != nil {
			return engine.Plan{}, err
		}
		if installed.EtcdOnHostPath() && stored.Prepared {
			data = append(data, fmt.Sprintf("etcd's data in %s on %s", stored.Config.EtcdDataPath(), strings.Join(stored.Facts.EtcdNodes, ", ")))
		}
		if stored.Status != state.Uninstalled && stored.HoldsData {
			plan.Findings = warnings(ctx, host, installed)
		}
	}
	if purge {
		removed, data = append(removed, data...), nil
	}
	if len(removed) == 0 && stored == nil {
		return engine.Plan{NothingToDo: true, Summary: fmt.Sprintf("There is nothing made by karmada-install to remove from %s.", target)}, nil
	}
	plan.Sections = []engine.Section{
		{Title: "Removed", Layout: engine.ByKind, Changes: engine.Each(event.EffectDelete, event.OnHost, removed...)},
		{Title: "Kept, unless --purge-data is given", Layout: engine.ByKind, Changes: engine.Each(event.EffectKeep, event.OnHost, data...)},
	}
	return plan, nil
}

func warnings(ctx context.Context, host *kube.Cluster, installed manifests.Builder) (findings []fault.Finding) {
	warnf := func(format string, args ...any) { findings = append(findings, fault.Warning.Findingf(format, args...)) }
	members, err := status.Members(ctx, host, installed)
	if err != nil {
		warnf("Members may still be joined; the Karmada API does not say: %v", err)
	}
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	if len(names) > 0 {
		warnf("These members are still joined: %s. Their workloads keep running, unmanaged, and Karmada's credentials stay on them; unjoin them first to remove those.",
			strings.Join(names, ", "))
	}
	if addons, _ := leftByKarmadactl(ctx, host, installed.Config.Namespace()); len(addons) > 0 {
		warnf("Another tool has made %s; that stays, and stops working. Remove it first, as with karmadactl addons disable.", strings.Join(addons, ", "))
	}
	if installed.EtcdOnEmptyDir() {
		warnf("etcd is on emptyDir, so its data is deleted with its pod.")
	}
	return findings
}

func namesOf(objects []*metav1.PartialObjectMetadata) (names []string) {
	for _, object := range objects {
		names = append(names, object.Kind+" "+object.Name)
	}
	return names
}
