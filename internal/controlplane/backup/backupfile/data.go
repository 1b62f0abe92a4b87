package backupfile

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
)

// This file holds what is known of the keys that Karmada's API servers write, without their prefix.

const (
	// IdentityKey holds the namespace whose UID identifies the data.
	IdentityKey = "namespaces/" + metav1.NamespaceSystem
	// LeasesKey begins the keys that a running control plane writes every few seconds.
	LeasesKey   = "leases/"
	clustersKey = "cluster.karmada.io/clusters/"
)

// Identity reads the value of IdentityKey. It is empty if there is none.
func Identity(value []byte) types.UID {
	var namespace corev1.Namespace
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(value, nil, &namespace)
	return namespace.UID
}

// Lasting returns the keys of a page that do not expire, without their prefix. Events, for example, are left out.
func Lasting(page []*etcdapi.Entry, prefix string) (lasting []*etcdapi.Entry) {
	for _, entry := range page {
		if entry.Lease == 0 {
			lasting = append(lasting, &etcdapi.Entry{Key: entry.Key[len(prefix):], Value: entry.Value})
		}
	}
	return lasting
}

// ForLoading gives a page of a backup its prefix, in place. It leaves out the Leases of a namespace's controllers, which new ones would wait for.
func ForLoading(page []*etcdapi.Entry, namespace, prefix string) (entries []*etcdapi.Entry) {
	for _, entry := range page {
		if !bytes.HasPrefix(entry.Key, []byte(LeasesKey+namespace+"/")) {
			entry.Key = append([]byte(prefix), entry.Key...)
			entries = append(entries, entry)
		}
	}
	return entries
}
