package discover

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
)

// Tool is what has made a Karmada. The values are those of status's JSON.
type Tool string

// The tools. Manifests stands for any that has left no mark, such as kubectl.
const (
	Installer  Tool = "karmada-install"
	Karmadactl Tool = "karmadactl"
	Helm       Tool = "helm"
	Operator   Tool = "operator"
	Manifests  Tool = "manifests"
)

// Owner is the tool, and the Helm release or the operator's Karmada resource.
type Owner struct {
	Tool      Tool   `json:"tool"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func (o Owner) String() string {
	switch o.Tool {
	case Helm:
		return "Helm release " + o.Name
	case Operator:
		return "the operator's Karmada resource " + o.Name
	case Karmadactl:
		return "karmadactl init"
	case Manifests:
		return "another tool"
	}
	return string(o.Tool)
}

const operatorName = "karmada-operator"

// toolSelectors each find the aggregated API servers of one tool, among few other Deployments.
var toolSelectors = []string{"karmada.io/bootstrapping", "app=karmada-aggregated-apiserver", "app.kubernetes.io/managed-by=" + operatorName}

func ownerOf(server *appsv1.Deployment) Owner {
	switch release := server.Annotations["meta.helm.sh/release-name"]; {
	case server.Labels["app.kubernetes.io/managed-by"] == operatorName:
		return Owner{Operator, server.Namespace, server.Labels["app.kubernetes.io/instance"]}
	case release != "":
		return Owner{Helm, cmp.Or(server.Annotations["meta.helm.sh/release-namespace"], server.Namespace), release}
	case manifests.MadeByKarmadactl(server):
		return Owner{Tool: Karmadactl}
	}
	return Owner{Tool: Manifests}
}
