package member

import (
	"context"
	"net"
	"net/url"
	"strings"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// UpdateEndpoints gives a new address to each push member that no longer answers at its IP, and waits until it is Ready.
// known maps the CA certificates of clusters to their addresses; it is called only if a member needs it.
func (p *ControlPlane) UpdateEndpoints(ctx context.Context, known func() map[string]string, progress *engine.Progress) (updated bool, err error) {
	members, err := p.Members(ctx)
	if err != nil {
		return false, err
	}
	known = sync.OnceValue(known)
	for _, record := range members {
		address, err := url.Parse(record.Spec.APIEndpoint)
		if err != nil || record.Spec.SyncMode != Push || record.Spec.SecretRef == nil || net.ParseIP(address.Hostname()) == nil {
			continue
		}
		secret, err := p.API.CoreV1().Secrets(record.Spec.SecretRef.Namespace).Get(ctx, record.Spec.SecretRef.Name, metav1.GetOptions{})
		if err != nil {
			continue
		}
		join := &Join{JoinRequest: JoinRequest{Name: record.Name, Mode: Push}, plane: p, existing: &record}
		join.Endpoint = known()[strings.TrimSpace(string(secret.Data[clusterv1alpha1.SecretCADataKey]))]
		if join.Endpoint == "" || join.whyUnreachable(ctx) == "" {
			continue
		}
		progress.Emit.Infof("Member %s is no longer at %s; Karmada will use %s.", record.Name, record.Spec.APIEndpoint, join.Endpoint)
		patch := kube.Patch(kube.Annotated(reconnectAnnotation, "true"), struct {
			APIEndpoint string `json:"apiEndpoint"`
		}{join.Endpoint})
		if err := p.patchMember(ctx, record.Name, patch); err != nil {
			return false, err
		}
		if err := join.AwaitReachable(ctx, progress); err != nil {
			return false, err
		}
		if err := join.AwaitReady(ctx, progress); err != nil {
			return false, err
		}
		updated = true
	}
	return updated, nil
}
