package removal

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Preview is what an uninstall would do, a line for each kind of thing.
type Preview struct {
	Removed, Kept, Warnings []string
}

// Foresee reads, and changes nothing. stored is nil where only leftovers remain.
func Foresee(ctx context.Context, host *kube.Cluster, namespace string, stored *state.State, purge bool) (Preview, error) {
	var preview Preview
	for _, group := range []Group{Workloads, Supporting, Data, Keys} {
		objects, err := List(ctx, host, namespace, group)
		if err != nil {
			return Preview{}, err
		}
		preview.add(group < Data || purge, byKind(objects)...)
	}
	if found, err := host.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); err == nil && purge && manifests.IsOurs(found) {
		preview.add(true, "Namespace "+namespace+", unless it holds objects of others")
	}
	if stored == nil {
		return preview, nil
	}

	p, err := stored.Plan(ctx, host)
	if err != nil {
		return Preview{}, err
	}
	if p.EtcdOnHostPath() && stored.Prepared {
		preview.add(purge, fmt.Sprintf("etcd's data in %s on %s", p.Config.EtcdDataPath(), strings.Join(p.Facts.EtcdNodes, ", ")))
	}
	if stored.Status != state.Uninstalled && stored.HoldsData {
		preview.warn(ctx, host, p)
	}
	return preview, nil
}

func (p *Preview) add(removed bool, lines ...string) {
	if removed {
		p.Removed = append(p.Removed, lines...)
	} else {
		p.Kept = append(p.Kept, lines...)
	}
}

func (p *Preview) warn(ctx context.Context, host *kube.Cluster, installed manifests.Builder) {
	warnf := func(format string, args ...any) { p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...)) }
	members, err := status.Members(ctx, host, installed)
	if err != nil {
		warnf("Members may still be joined; the Karmada API does not say: %v", err)
	}
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	if len(names) > 0 {
		warnf("These members are still joined: %s. Their workloads keep running, unmanaged, and Karmada's credentials stay on them; unjoin them first to remove those.", strings.Join(names, ", "))
	}
	if addons, _ := leftByKarmadactl(ctx, host, installed.Config.Namespace()); len(addons) > 0 {
		warnf("karmadactl enabled %s; that stays, and stops working. Remove it first with karmadactl addons disable.", strings.Join(addons, ", "))
	}
	if installed.EtcdOnEmptyDir() {
		warnf("etcd is on emptyDir, so its data goes with its pod.")
	}
}

func byKind(objects []*metav1.PartialObjectMetadata) []string {
	var lines []string
	for i, object := range objects {
		if i > 0 && object.Kind == objects[i-1].Kind {
			lines[len(lines)-1] += ", " + object.Name
		} else {
			lines = append(lines, object.Kind+" "+object.Name)
		}
	}
	return lines
}
