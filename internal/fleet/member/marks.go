package member

import (
	"strings"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
)

// IsMark reports whether a label or annotation is one that a control plane puts on the objects it manages.
func IsMark(key string) bool {
	switch prefix, _, _ := strings.Cut(key, "/"); prefix {
	case "propagationpolicy.karmada.io", "clusterpropagationpolicy.karmada.io",
		"resourcebinding.karmada.io", "clusterresourcebinding.karmada.io", "work.karmada.io":
		return true
	case "resourcetemplate.karmada.io":
		return key != util.RetainReplicasLabel && key != workv1alpha2.DeletionProtectionLabelKey // users set these two
	}
	return key == util.ManagedByKarmadaLabel
}
