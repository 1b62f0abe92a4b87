package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Patch changes the objects that its target selects.
type Patch struct {
	Target PatchTarget `json:"target"`
	// Patch is a strategic merge patch, or a list of the operations of a JSON patch.
	Patch json.RawMessage `json:"patch,omitempty"`
}

// PatchTarget selects one object, or with no name all of a kind.
type PatchTarget struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
}

func (t PatchTarget) String() string { return strings.TrimSpace(t.Kind + " " + t.Name) }

// PatchKinds are the kinds that a patch may target.
var PatchKinds = []string{"Deployment", "StatefulSet", "Service", "PodDisruptionBudget", "PersistentVolumeClaim", "Job"}

func (patch *Patch) validate(p *problems, at setting) {
	choose(p, at, &patch.Target.Kind, PatchKinds...)
	if len(patch.Patch) == 0 || patch.Patch[0] != '{' && patch.Patch[0] != '[' {
		p.addf(at, "its patch must be a block of keys, or a list of JSON patch operations")
	}
}

// What every pod has already.
var (
	ownLabels    = []string{"app", "app.kubernetes.io/name", "app.kubernetes.io/managed-by"}
	ownVolumes   = []string{"pki", "config", "kubeconfig", "etcd-data"}
	ownVariables = []string{"POD_NAME", "POD_IP"}
)

func (c *Customization) validate(p *problems, name Name) {
	key := func(key string) setting { return setting{key: componentKeys[name] + "." + key} }
	p.labels(key("podLabels"), c.PodLabels)
	for _, label := range ownLabels {
		if _, set := c.PodLabels[label]; set {
			p.addf(key("podLabels").entry(label), "%s selects the component's pods, and cannot change", label)
		}
	}
	for _, annotation := range slices.Sorted(maps.Keys(c.PodAnnotations)) {
		p.rules(key("podAnnotations").entry(annotation), strings.ToLower(annotation), validation.IsQualifiedName)
	}
	variables, volumes := slices.Clone(ownVariables), slices.Clone(ownVolumes)
	unique := func(at setting, name string, taken *[]string) {
		if slices.Contains(*taken, name) {
			p.addf(at, "the pod has a %s already", name)
		}
		*taken = append(*taken, name)
	}
	for i, variable := range c.Env {
		p.rules(key("env").index(i), variable.Name, validation.IsRelaxedEnvVarName)
		unique(key("env").index(i), variable.Name, &variables)
	}
	for i, volume := range c.ExtraVolumes {
		p.rules(key("extraVolumes").index(i), volume.Name, validation.IsDNS1123Label)
		unique(key("extraVolumes").index(i), volume.Name, &volumes)
	}
	for i, mount := range c.ExtraVolumeMounts {
		if !slices.Contains(volumes[len(ownVolumes):], mount.Name) || !path.IsAbs(mount.MountPath) {
			p.addf(key("extraVolumeMounts").index(i), "it needs the name of one of extraVolumes, and an absolute mountPath")
		}
	}
	for i, host := range c.CertSANs {
		c.CertSANs[i] = strings.ToLower(host)
		if !isHost(strings.TrimPrefix(host, "*.")) {
			p.addf(key("certSANs").index(i), "%q is not a host or IP", host)
		}
	}
	c.DisruptionBudget.validate(p, key("podDisruptionBudgetConfig"))
	if slices.Contains(MemberComponentNames, name) && (len(c.CertSANs) > 0 || c.DisruptionBudget != DisruptionBudget{}) {
		p.addf(setting{key: componentKeys[name]}, "it has no certSANs and no podDisruptionBudgetConfig")
	}
}

func (b DisruptionBudget) validate(p *problems, at setting) {
	if b.MinAvailable != nil && b.MaxUnavailable != nil {
		p.addf(at, "give minAvailable or maxUnavailable, not both")
	} else if value := cmp.Or(b.MinAvailable, b.MaxUnavailable); value != nil {
		if scaled, err := intstr.GetScaledValueFromIntOrPercent(value, 100, false); err != nil || scaled < 0 || scaled > 100 {
			p.addf(at, "%q is not a number of pods or a percentage", value)
		}
	}
}
