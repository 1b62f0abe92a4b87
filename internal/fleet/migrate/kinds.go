package migrate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/kube"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

	configMapKind   = schema.GroupKind{Kind: "ConfigMap"}
	secretKind      = schema.GroupKind{Kind: "Secret"}
	serviceKind     = schema.GroupKind{Kind: "Service"}
	accountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	podKind         = schema.GroupKind{Kind: "Pod"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	clusterRoleKind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}

	namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")
	crdResource       = schema.GroupVersionResource{Group: crdKind.Group, Version: "v1", Resource: "customresourcedefinitions"}
)

func isPrerequisite(kind schema.GroupKind) bool { return kind == namespaceKind || kind == crdKind }

func hasField(object *unstructured.Unstructured, path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value != nil
}

// find returns nil for an object that does not exist.
func find(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// visit reads a list a page at a time. Karmada's cluster-scoped kinds decode into the namespaced types.
func visit[T any](ctx context.Context, client dynamic.ResourceInterface, see func(*T)) error {
	return kube.Each(ctx, client, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		object.SetManagedFields(nil)
		typed, err := decode[T](object)
		if err == nil {
			see(typed)
		}
		return err
	})
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", refOf(object), err)
	}
	return typed, nil
}
