package kube

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Metadata is the metadata of a merge patch. What is left out stays as it is.
type Metadata struct {
	// UID and ResourceVersion, if set, must be the object's.
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	// A nil value removes its key.
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`

	Finalizers      *[]string               `json:"finalizers,omitempty"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// Annotated is the metadata that sets one annotation.
func Annotated(key, value string) Metadata {
	return Metadata{Annotations: map[string]*string{key: &value}}
}

// Patch is a merge patch of an object's metadata alone.
func (m Metadata) Patch() []byte { return Patch[*struct{}](m, nil) }

// Patch is a merge patch of an object's metadata, and of those fields of its spec that Spec encodes.
func Patch[Spec any](metadata Metadata, spec Spec) []byte {
	patch, err := json.Marshal(struct {
		Metadata Metadata `json:"metadata,omitzero"`
		Spec     Spec     `json:"spec,omitempty"`
	}{metadata, spec})
	if err != nil {
		panic(err) // API types always encode
	}
	return patch
}
