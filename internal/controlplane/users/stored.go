package users

import (
	"bytes"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
)

// KeyPrefixes begin the keys under which etcd holds the users' accounts and bindings.
func KeyPrefixes(namespace string) []string {
	return []string{"serviceaccounts/" + namespace + "/" + accountPrefix, "clusterrolebindings/" + bindingPrefix}
}

// Stored is a user's account or binding, as etcd holds it.
type Stored struct {
	UID types.UID
	// User is set for a binding.
	User
}

// FromEtcd returns nil for any other object. The key has no prefix.
func FromEtcd(namespace string, key, value []byte) (*Stored, error) {
	if !slices.ContainsFunc(KeyPrefixes(namespace), func(prefix string) bool { return bytes.HasPrefix(key, []byte(prefix)) }) {
		return nil, nil
	}
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", key, err)
	}
	object, ok := decoded.(metav1.Object)
	if !ok || !manifests.IsManaged(object) {
		return nil, nil
	}
	stored := &Stored{UID: object.GetUID()}
	if binding, ok := object.(*rbacv1.ClusterRoleBinding); ok {
		stored.User = userOf(binding, namespace)
	}
	return stored, nil
}
