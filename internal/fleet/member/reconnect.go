package member

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// reconnectAnnotation is on a Cluster from before its token or address changes until Karmada has connected again.
const reconnectAnnotation = "install.karmada.io/reconnect"

// restartedAnnotation is the one that kubectl rollout restart sets.
const restartedAnnotation = "kubectl.kubernetes.io/restartedAt"

// memberWatchers keep their watches of a push member, with the token and the address that they started with.
var memberWatchers = []config.Name{config.NameControllerManager, config.NameSearch, config.NameMetricsAdapter}

// reconnect restarts the components that would keep using a member's old token or address.
func reconnect(ctx context.Context, plane *karmada.ControlPlane, member string, progress *engine.Progress) error {
	if !plane.IsManaged() {
		progress.Emit.Warnf("Restart %s: it still watches %s with the old token or address. With the kubeconfig of a host that karmada-install manages, join does that.",
			plane.Install.NameOf(config.NameControllerManager), member)
		return nil
	}
	observer := rollout.Observe(ctx, plane.Host, plane.Install.Config.Namespace(), kube.Selector{Labels: manifests.ManagedSelector})
	restart := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, restartedAnnotation, time.Now().UTC().Format(time.RFC3339))
	var group errgroup.Group
	for _, name := range memberWatchers {
		if slices.Contains(plane.Install.Config.Enabled(), name) {
			progress.Emit.Infof("%s restarts, to watch %s with the new token or address.", name, member)
			group.Go(func() error { return observer.Patch(ctx, string(name), restart, progress) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := observer.AwaitLeaders(ctx, plane.API, []string{string(config.NameControllerManager)}, progress); err != nil {
		return err
	}
	return plane.PatchMember(ctx, member, kube.Metadata{Annotations: map[string]*string{reconnectAnnotation: nil}}.Patch())
}

// UpdateEndpoints gives a new address to each push member that no longer answers at its IP, and waits until it is Ready.
// known maps the CA certificates of clusters to their addresses; it is called only if a member needs it.
func UpdateEndpoints(ctx context.Context, plane *karmada.ControlPlane, known func() map[string]string, progress *engine.Progress) (updated bool, err error) {
	members, err := plane.Members(ctx)
	if err != nil {
		return false, err
	}
	known = sync.OnceValue(known)
	for _, record := range members {
		address, err := url.Parse(record.Spec.APIEndpoint)
		if err != nil || record.Spec.SyncMode != Push || record.Spec.SecretRef == nil || net.ParseIP(address.Hostname()) == nil {
			continue
		}
		secret, err := plane.API.CoreV1().Secrets(record.Spec.SecretRef.Namespace).Get(ctx, record.Spec.SecretRef.Name, metav1.GetOptions{})
		if err != nil {
			continue
		}
		join := &Join{JoinRequest: JoinRequest{Name: record.Name, Mode: Push}, plane: plane, existing: &record}
		join.Endpoint = known()[strings.TrimSpace(string(secret.Data[clusterv1alpha1.SecretCADataKey]))]
		if join.Endpoint == "" || join.whyUnreachable(ctx) == "" {
			continue
		}
		progress.Emit.Infof("Member %s is no longer at %s; Karmada will use %s.", record.Name, record.Spec.APIEndpoint, join.Endpoint)
		patch := kube.Patch(kube.Annotated(reconnectAnnotation, "true"), struct {
			APIEndpoint string `json:"apiEndpoint"`
		}{join.Endpoint})
		if err := plane.PatchMember(ctx, record.Name, patch); err != nil {
			return false, err
		}
		if err := join.awaitReachable(ctx, progress); err != nil {
			return false, err
		}
		if err := join.AwaitReady(ctx, progress); err != nil {
			return false, err
		}
		updated = true
	}
	return updated, nil
}
