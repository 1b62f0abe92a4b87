package backup

import (
	"bytes"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file holds what is known of the keys that Karmada's API servers write, without their prefix.

const (
	// IdentityKey holds the namespace whose UID identifies the data.
	IdentityKey = "namespaces/" + metav1.NamespaceSystem
	// LeasesKey begins the keys that a running control plane writes every few seconds.
	LeasesKey   = "leases/"
	clustersKey = "cluster.karmada.io/clusters/"
	worksKey    = workv1alpha1.GroupName + "/works/"
)

// Identity reads the value of IdentityKey. It is empty if there is none.
func Identity(value []byte) types.UID {
	var namespace corev1.Namespace
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(value, nil, &namespace)
	return namespace.UID
}

// Lasting returns a page of etcd's keys as a backup holds it: without their prefix, and without those that expire, such as Events.
func Lasting(page []*etcd.Entry, prefix string) (lasting []*etcd.Entry) {
	for _, entry := range page {
		if entry.Lease == 0 {
			lasting = append(lasting, &etcd.Entry{Key: entry.Key[len(prefix):], Value: entry.Value})
		}
	}
	return lasting
}

// HeldAnnotation is on each Work that a restore has suspended, and that has no binding whose controller would lift that.
const HeldAnnotation = "install.karmada.io/held"

// Hold changes a page of a backup so that no agent acts on it, and so that new controllers need not wait for the old ones' Leases.
// The keys get their prefix.
func Hold(page []*etcd.Entry, namespace, prefix string) (held []*etcd.Entry, err error) {
	for _, entry := range page {
		if bytes.HasPrefix(entry.Key, []byte(worksKey)) {
			if entry.Value, err = suspended(entry.Value); err != nil {
				return nil, fmt.Errorf("cannot suspend %s: %w", entry.Key, err)
			}
			if entry.Value == nil {
				continue
			}
		}
		if !bytes.HasPrefix(entry.Key, []byte(LeasesKey+namespace+"/")) {
			held = append(held, &etcd.Entry{Key: append([]byte(prefix), entry.Key...), Value: entry.Value})
		}
	}
	return held, nil
}

// suspended is nil for a Work that is being deleted: no suspension would keep it from deleting its object.
func suspended(stored []byte) (_ []byte, err error) {
	var work struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     suspension        `json:"spec"`
		Status   conditions        `json:"status"`
	}
	switch err := json.Unmarshal(stored, &work); {
	case err != nil || work.Metadata.DeletionTimestamp != nil:
		return nil, err
	case ptr.Deref(work.Spec.SuspendDispatching, false):
		return stored, nil
	}
	var metadata kube.Metadata
	if !HasBinding(&work.Metadata) {
		metadata = kube.Annotated(HeldAnnotation, "true")
	}
	if stored, err = jsonpatch.MergePatch(stored, kube.Patch(metadata, suspension{new(true)})); err != nil {
		return nil, err
	}
	// Karmada would write this condition as it starts, and if the suspension is lifted at that moment, never correct it.
	meta.SetStatusCondition(&work.Status.Conditions, metav1.Condition{
		Type: workv1alpha1.WorkDispatching, Status: metav1.ConditionFalse, Reason: "SuspendDispatching", Message: "The control plane is held after a restore.",
	})
	patch, err := json.Marshal(map[string]conditions{"status": work.Status})
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(stored, patch)
}

type conditions struct {
	Conditions []metav1.Condition `json:"conditions"`
}

type suspension struct {
	SuspendDispatching *bool `json:"suspendDispatching"`
}

// HasBinding reports whether a binding's controller writes a Work.
func HasBinding(work metav1.Object) bool {
	labels := work.GetLabels()
	return labels[workv1alpha2.ResourceBindingPermanentIDLabel]+labels[workv1alpha2.ClusterResourceBindingPermanentIDLabel] != ""
}

// ReleasePatch undoes Hold for a Work that has HeldAnnotation.
func ReleasePatch() []byte {
	return kube.Patch(kube.Metadata{Annotations: map[string]*string{HeldAnnotation: nil}}, suspension{})
}
