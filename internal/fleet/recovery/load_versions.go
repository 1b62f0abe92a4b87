package recovery

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// loadedVersions has the resource version that each object has got in the new etcd.
//
// A binding names the version of its template. If that were the old one, Karmada would update and schedule every binding again.
// It still does so for the few whose templates have a later key.
type loadedVersions map[types.UID]int64

// put writes a page, with its bindings last. write must set the ModRevision of each entry.
func (v loadedVersions) put(page []*etcdapi.Entry, write func([]*etcdapi.Entry) error) error {
	others := slices.DeleteFunc(slices.Clone(page), isBinding)
	bindings := slices.DeleteFunc(page, func(entry *etcdapi.Entry) bool { return !isBinding(entry) })
	byUID := map[types.UID]*etcdapi.Entry{}
	for _, entry := range others {
		var object metav1.PartialObjectMetadata
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(entry.Value, nil, &object); err == nil {
			byUID[object.UID] = entry
		}
	}
	if err := write(others); err != nil {
		return err
	}
	for uid, entry := range byUID {
		v[uid] = entry.ModRevision
	}
	for _, entry := range bindings {
		entry.Value = v.withTemplateVersion(entry.Value)
	}
	return write(bindings)
}

func isBinding(entry *etcdapi.Entry) bool {
	return slices.ContainsFunc(objects.ResourceBindings.Both(), func(resource schema.GroupVersionResource) bool {
		return bytes.HasPrefix(entry.Key, []byte(resource.Group+"/"+resource.Resource+"/"))
	})
}

// withTemplateVersion returns the binding unchanged if its template is not known.
func (v loadedVersions) withTemplateVersion(stored []byte) []byte {
	var binding workv1alpha2.ResourceBinding
	if json.Unmarshal(stored, &binding) != nil || binding.Spec.Resource.UID == "" || v[binding.Spec.Resource.UID] == 0 {
		return stored
	}
	version := &objects.ResourcePatch{ResourceVersion: strconv.FormatInt(v[binding.Spec.Resource.UID], 10)}
	patched, err := jsonpatch.MergePatch(stored, kube.Patch(kube.Metadata{}, objects.BindingPatch{Resource: version}))
	if err != nil {
		return stored
	}
	return patched
}
