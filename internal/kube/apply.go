package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// FieldManager owns the fields that karmada-install applies.
const FieldManager = "karmada-install"

// Object is any Kubernetes object. Kinds that are not built in must have their TypeMeta set.
type Object interface {
	metav1.Object
	runtime.Object
}

// Manifest is an object as it is sent and printed: with its kind, and without a status.
func Manifest(object Object) (*unstructured.Unstructured, error) {
	// The unstructured converter would take a tenth of a second to learn a pod's fields.
	text, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	manifest := &unstructured.Unstructured{}
	if err := json.Unmarshal(text, &manifest.Object); err != nil {
		return nil, err
	}
	delete(manifest.Object, "status")
	kind, err := KindOf(object)
	manifest.SetGroupVersionKind(kind)
	return manifest, err
}

// KindOf also knows the kind of a built-in object whose TypeMeta is empty.
func KindOf(object Object) (schema.GroupVersionKind, error) {
	if kind := object.GetObjectKind().GroupVersionKind(); kind.Kind != "" {
		return kind, nil
	}
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return kinds[0], nil
}

// Apply makes the cluster hold the object, by server-side apply, and returns its metadata there.
func (c *Cluster) Apply(ctx context.Context, object Object) (metav1.Object, error) {
	applied, err := c.apply(ctx, object, nil)
	if err != nil {
		return nil, err
	}
	return applied, nil
}

// DryRun asks whether the cluster would accept the object.
func (c *Cluster) DryRun(ctx context.Context, object Object) error {
	_, err := c.apply(ctx, object, []string{metav1.DryRunAll})
	return err
}

// DryRunPod asks whether admission, quota and Pod Security would let a pod into a namespace.
func (c *Cluster) DryRunPod(ctx context.Context, namespace string, template corev1.PodTemplateSpec) error {
	template = *template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "dry-run-", Labels: template.Labels}, Spec: template.Spec}
	// A StatefulSet adds the volumes of its claims only when it makes a pod.
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		if !slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }) {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount.Name}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		}
	}
	_, err := c.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// ApplyAll applies objects that do not depend on each other, side by side.
func (c *Cluster) ApplyAll(ctx context.Context, objects ...Object) error {
	return Parallel(ctx, objects, func(ctx context.Context, object Object) error {
		_, err := c.Apply(ctx, object)
		return err
	})
}

// Delete removes an object, and in the background what it owns. One that is already gone is no error.
func (c *Cluster) Delete(ctx context.Context, object Object) error {
	manifest, err := Manifest(object)
	if err != nil {
		return err
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := c.resource(manifest).Delete(ctx, manifest.GetName(), options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot delete %s %s: %w", manifest.GetKind(), manifest.GetName(), err)
	}
	return nil
}

func (c *Cluster) apply(ctx context.Context, object Object, dryRun []string) (*unstructured.Unstructured, error) {
	manifest, err := Manifest(object)
	if err != nil {
		return nil, err
	}
	options := metav1.ApplyOptions{FieldManager: FieldManager, Force: true, DryRun: dryRun}
	applied, err := c.resource(manifest).Apply(ctx, manifest.GetName(), manifest, options)
	if err != nil {
		return nil, fmt.Errorf("cannot apply %s %s: %w", manifest.GetKind(), manifest.GetName(), err)
	}
	return applied, nil
}

// Resource is the client for an object's kind and namespace.
func (c *Cluster) Resource(object Object) (dynamic.ResourceInterface, error) {
	manifest, err := Manifest(object)
	if err != nil {
		return nil, err
	}
	return c.resource(manifest), nil
}

// resource needs no discovery, because every kind that is written has a regular plural.
func (c *Cluster) resource(manifest *unstructured.Unstructured) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(manifest.GroupVersionKind())
	return c.Dynamic.Resource(plural).Namespace(manifest.GetNamespace())
}

// DeleteAll deletes objects in their order.
func DeleteAll[T Object](ctx context.Context, cluster *Cluster, objects []T) error {
	for _, object := range objects {
		if err := cluster.Delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// YAML is the manifests of objects, as one file.
func YAML[T Object](objects ...T) (string, error) {
	var file strings.Builder
	for _, object := range objects {
		manifest, err := Manifest(object)
		if err != nil {
			return "", err
		}
		text, err := yaml.Marshal(manifest)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&file, "---\n%s", text)
	}
	return file.String(), nil
}
