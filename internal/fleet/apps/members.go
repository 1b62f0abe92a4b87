package apps

import (
	"context"
	"errors"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// memberTimeout is short, because a pull member often has no route from the control plane.
const memberTimeout = 5 * time.Second

// Why a member was not read.
const (
	memberIsClosed  = "You may not read NAMES, so pods and leftover copies there are not shown."
	memberHasNoPath = "Karmada cannot reach NAMES, so pods and leftover copies there are not shown."
)

// memberAccess is the connection to one member.
type memberAccess struct {
	mu      sync.Mutex
	cluster *kube.Cluster
	// failure answers for the member until retryAt, so that one that hangs is waited for only once.
	failure error
	retryAt time.Time
}

// onMember reads from a member, and notes if that fails. read should return nil for what does not exist.
func (r *reader) onMember(ctx context.Context, m member, read func(context.Context, *kube.Cluster) error) error {
	stored, _ := r.members.LoadOrStore(m.Name, &memberAccess{})
	access := stored.(*memberAccess)
	access.mu.Lock()
	var err error
	if time.Now().Before(access.retryAt) {
		defer access.mu.Unlock()
		return access.failure
	}
	if access.cluster == nil {
		access.cluster, err = r.connect(ctx, m.record)
	}
	cluster := access.cluster
	access.mu.Unlock()

	if err == nil {
		limited, cancel := context.WithTimeout(ctx, memberTimeout)
		defer cancel()
		err = read(limited, cluster)
	}
	switch {
	case err == nil:
		r.unread.drop(memberHasNoPath, m.Name)
	case apierrors.IsForbidden(err):
		r.unread.note(memberIsClosed, m.Name)
	default:
		r.unread.note(memberHasNoPath, m.Name)
		access.mu.Lock()
		defer access.mu.Unlock()
		access.failure, access.retryAt = err, time.Now().Add(stallTime)
	}
	return err
}

// connect prefers the user's own kubeconfig for the member to Karmada's cluster proxy.
func (r *reader) connect(ctx context.Context, record *clusterv1alpha1.Cluster) (*kube.Cluster, error) {
	direct, err := r.scope.Direct.Open(ctx, record.Name)
	switch {
	case err != nil:
		return nil, err
	case direct != nil:
		// A user may be allowed too little to check this.
		if id, err := karmada.ClusterID(ctx, direct); err == nil && record.Spec.ID != "" && id != record.Spec.ID {
			r.unread.note("In --cluster-kubeconfig, the context of NAMES leads to another cluster, and is not used.", record.Name)
			break
		}
		return direct, nil
	}
	if record.Spec.APIEndpoint == "" || record.Spec.ImpersonatorSecretRef == nil {
		return nil, errors.New("Karmada has no address or no token for it")
	}
	return r.plane.ProxyTo(record.Name)
}

// eventsOf returns an object's, oldest first. It returns none if they cannot be read: a diagnosis works without them.
func eventsOf(ctx context.Context, cluster *kube.Cluster, namespace string, uid types.UID) (found []*corev1.Event) {
	list, err := cluster.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(uid)})
	if err != nil {
		return nil
	}
	for i := range list.Items {
		found = append(found, &list.Items[i])
	}
	return kube.OldestFirst(found)
}
