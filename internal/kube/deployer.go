package kube

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Deployer is the object of a GitOps tool that has applied another, and will again.
type Deployer struct {
	Tool string
	Kind Kind
	// Name is empty if the object does not say.
	Name string
	// HowToRemove says how to delete the deployer without deleting what it has applied.
	HowToRemove string
}

func (d Deployer) String() string { return d.Tool + " " + cmp.Or(d.Name, "without a name") }

// DeployerOf goes by the marks of Flux and Argo CD.
func DeployerOf(object metav1.Object) (_ Deployer, found bool) {
	labels := object.GetLabels()
	const flux = "suspend that object and then delete it"
	if name := labels["kustomize.toolkit.fluxcd.io/name"]; name != "" {
		return Deployer{"Flux Kustomization", Kind{schema.GroupVersionResource{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"}, "Kustomization"}, name, flux}, true
	}
	if name := labels["helm.toolkit.fluxcd.io/name"]; name != "" {
		return Deployer{"Flux HelmRelease", Kind{schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}, "HelmRelease"}, name, flux}, true
	}
	tracked, _, _ := strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	name := cmp.Or(labels["argocd.argoproj.io/instance"], tracked)
	wrote := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(entry.Manager, "argocd-") })
	if wrote {
		name = cmp.Or(name, labels["app.kubernetes.io/instance"])
	}
	name = name[strings.LastIndex(name, "_")+1:] // an application outside Argo CD's namespace is named NAMESPACE_NAME
	applications := Kind{schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}, "Application"}
	return Deployer{"Argo CD application", applications, name, "delete that application with --cascade=false"}, wrote || name != ""
}
