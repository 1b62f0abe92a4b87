package migrate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// Manifests returns what the plan would create, with each policy ahead of what it selects. Secrets keep their values.
func (p *Plan) Manifests() ([]*unstructured.Unstructured, error) {
	var manifests []*unstructured.Unstructured
	for _, clusterScoped := range []bool{true, false} {
		for _, ours := range p.policies {
			if (ours.namespace == "") != clusterScoped {
				continue
			}
			manifest, err := kube.Manifest(p.manifest(ours, ours.items))
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest)
		}
		for _, i := range p.where(func(i *item) bool { return i.staged() && (i.Namespace == "") == clusterScoped }) {
			manifests = append(manifests, i.template)
		}
	}
	return manifests, nil
}
