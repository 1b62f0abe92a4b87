package objects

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
	NamespaceKind = schema.GroupKind{Kind: "Namespace"}
	CRDKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

	ConfigMapKind   = schema.GroupKind{Kind: "ConfigMap"}
	SecretKind      = schema.GroupKind{Kind: "Secret"}
	ServiceKind     = schema.GroupKind{Kind: "Service"}
	AccountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	ClaimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	PodKind         = schema.GroupKind{Kind: "Pod"}
	DeploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	JobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJobKind     = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	VolumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	ClusterRoleKind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}

	NamespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")
	CRDResource       = schema.GroupVersionResource{Group: CRDKind.Group, Version: "v1", Resource: "customresourcedefinitions"}
)

func IsPrerequisite(kind schema.GroupKind) bool { return kind == NamespaceKind || kind == CRDKind }

func HasField(object *unstructured.Unstructured, path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value != nil
}

// CopyField gives one object the value that another has, if it has one.
func CopyField(to, from *unstructured.Unstructured, path ...string) {
	if value, found, _ := unstructured.NestedFieldNoCopy(from.Object, path...); found {
		_ = unstructured.SetNestedField(to.Object, value, path...) // both objects have the same kind, so this cannot fail
	}
}

// Find returns nil for an object that does not exist.
func Find(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Visit reads a list a page at a time. Karmada's cluster-scoped kinds decode into the namespaced types.
func Visit[T any](ctx context.Context, client dynamic.ResourceInterface, see func(*T)) error {
	return kube.Each(ctx, client, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		object.SetManagedFields(nil)
		typed, err := Decode[T](object)
		if err == nil {
			see(typed)
		}
		return err
	})
}

func Decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", RefOf(object), err)
	}
	return typed, nil
}

func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
