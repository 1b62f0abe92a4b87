package kube

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Difference is what an apply would change in one object.
type Difference struct {
	// Missing is set if the apply would create the object. There are no Lines then.
	Missing bool
	// Lines are a unified diff of the object's YAML, in which a Secret's values are hidden.
	Lines []string
	// ReplacesPods is set if the pod template of a workload changes.
	ReplacesPods bool
}

// Exists is false if the apply would change nothing.
func (d Difference) Exists() bool { return d.Missing || len(d.Lines) > 0 }

// Compare says what Apply would change. Unless the live object shows that this is nothing, it asks by a dry run.
func (c *Cluster) Compare(ctx context.Context, object Object) (Difference, error) {
	manifest, err := Manifest(object)
	if err != nil {
		return Difference{}, err
	}
	live, err := c.resource(manifest).Get(ctx, manifest.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Difference{Missing: true}, nil
	}
	if err != nil {
		return Difference{}, fmt.Errorf("cannot read %s %s: %w", manifest.GetKind(), manifest.GetName(), err)
	}
	if alreadyApplied(manifest, live) { // the usual case, and a dry run costs the server as much as a write
		return Difference{}, nil
	}
	applied, err := c.apply(ctx, object, []string{metav1.DryRunAll})
	if err != nil {
		return Difference{}, err
	}
	return difference(live, applied)
}

func difference(before, after *unstructured.Unstructured) (Difference, error) {
	if before.GetKind() == Secrets.Name {
		hideValues(before, after)
	}
	objects := []*unstructured.Unstructured{before, after}
	for _, object := range objects {
		// The server and the controllers write these, also between the two requests.
		for _, field := range [][]string{{"status"}, {"metadata", "managedFields"}, {"metadata", "resourceVersion"}, {"metadata", "generation"},
			{"metadata", "annotations", "deployment.kubernetes.io/revision"}} {
			unstructured.RemoveNestedField(object.Object, field...)
		}
	}
	if reflect.DeepEqual(before, after) { // writing YAML is slow
		return Difference{}, nil
	}
	var lines [2][]string
	var templates [2]map[string]any
	for i, object := range objects {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return Difference{}, err
		}
		lines[i] = slices.Collect(strings.Lines(string(text)))
		templates[i], _, _ = unstructured.NestedMap(object.Object, "spec", "template")
	}
	text, err := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines[0], B: lines[1], Context: 2})
	if text == "" {
		return Difference{}, err
	}
	return Difference{Lines: strings.Split(strings.TrimSuffix(text, "\n"), "\n"), ReplacesPods: !reflect.DeepEqual(templates[0], templates[1])}, nil
}

// hideValues leaves only which keys of a Secret change. kubectl copies the values to an annotation, so that goes too.
func hideValues(before, after *unstructured.Unstructured) {
	old, _, _ := unstructured.NestedStringMap(before.Object, "data")
	for _, secret := range []*unstructured.Unstructured{before, after} {
		unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		data, _ := secret.Object["data"].(map[string]any)
		for key, value := range data {
			data[key] = "(hidden)"
			if value != old[key] {
				data[key] = "(hidden, new value)"
			}
		}
	}
}
