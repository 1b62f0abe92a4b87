// Package discover reads what a Karmada on a host is made of, whoever has made it. It changes nothing.
//
// Of an install by karmada-install, it reads the record. Of any other, it reads the live objects, and returns
// the record and the keys that karmada-install would have for it.
package discover

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Karmada is a control plane on a host.
type Karmada struct {
	Owner  Owner
	Record *state.State
	// Manifests has the names and the credentials that reach it.
	Manifests manifests.Builder

	// The rest is set only if another tool has made it.

	Objects Objects
	// Risks say how its data may be lost.
	Risks []string
	// Findings name what Record lacks. A conflict is a setting that changes what a pod does, and a fatal one rules out an adoption.
	Findings []fault.Finding

	versionUnknown bool
	// encryption is nil unless the API server encrypts values in etcd.
	encryption value.Transformer
}

// Own describes an install by karmada-install.
func Own(record *state.State, keys pki.Keys) *Karmada {
	return &Karmada{Owner: Owner{Tool: Installer}, Record: record, Manifests: manifests.Builder{Config: &record.Config, Facts: record.Facts, Keys: keys}}
}

// IsForeign reports whether another tool has made it.
func (k *Karmada) IsForeign() bool { return k.Owner.Tool != Installer }

// Find returns the Karmada in a namespace, or a refusal that says what is there instead. The host's Source may name one of several.
func Find(ctx context.Context, host *kube.Cluster, namespace string) (*Karmada, error) {
	stored, err := state.Load(ctx, host, namespace)
	if err != nil {
		return nil, err
	}
	exists := stored != nil && stored.Status != state.Uninstalled
	if !exists || host.Source.Instance != "" {
		if found, err := findForeign(ctx, host, namespace); found != nil || err != nil {
			return found, err
		}
	}
	if !exists {
		return nil, NotInstalled(ctx, host, namespace, stored)
	}
	keys, err := state.LoadKeys(ctx, host, namespace)
	return Own(stored, keys), err
}

// HasForeign reports whether a namespace is seen to hold another tool's Karmada.
func HasForeign(ctx context.Context, host *kube.Cluster, namespace string) bool {
	all, _ := listIn(ctx, host, namespace)
	return len(all) > 0
}

// findForeign returns nil if there is none.
func findForeign(ctx context.Context, host *kube.Cluster, namespace string) (*Karmada, error) {
	all, err := listIn(ctx, host, namespace)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, objects := range all {
		names = append(names, cmp.Or(objects.Owner.Name, objects.Prefix))
	}
	chosen := 0
	switch wanted := host.Source.Instance; {
	case wanted != "":
		if chosen = slices.Index(names, wanted); chosen < 0 {
			return nil, fault.Refusef("no other tool has made a Karmada named %s in namespace %s of %s", wanted, namespace, host.Context).
				Hintf("%s", fault.CommandHint("Check --instance. To see what is there", cmdline.On(host, namespace).Kubectl("get", "deployments")))
		}
	case len(all) == 0:
		return nil, nil
	case len(all) > 1:
		return nil, fault.Refusef("namespace %s of %s holds several Karmadas: %s", namespace, host.Context, fault.Listed(names)).Hintf("Choose one with --instance.")
	}
	objects := all[chosen]
	if err := objects.readRest(ctx, host); err != nil {
		return nil, err
	}
	k, err := objects.Describe()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(all, func(other Objects) bool { return other.Prefix == usualPrefix && other.Prefix != objects.Prefix }) {
		k.report(fault.Fatal, "another Karmada in its namespace has the names that karmada-install needs; adopt that one instead")
	}
	k.readAddress(ctx, host)
	return k, nil
}

// Describe sends no request. So it knows neither the API's outside address nor the identity of the data.
func (o Objects) Describe() (*Karmada, error) {
	k := &Karmada{Owner: o.Owner, Objects: o, Record: &state.State{Status: state.Verified, HoldsData: true, Config: config.Default()}}
	c := &k.Record.Config
	c.Components.APIServer.Networking.Namespace = o.Deployments[config.NameAPIServer].Namespace
	foreign := &manifests.Foreign{Workloads: map[config.Name]manifests.ForeignWorkload{}}
	for _, name := range config.ComponentNames {
		if w, found := o.workload(name); found {
			foreign.Workloads[name] = manifests.ForeignWorkload{Name: w.name, Pods: metav1.FormatLabelSelector(w.selector)}
		}
	}
	k.Manifests = manifests.Builder{Config: c, Foreign: foreign}
	k.readStorage()
	k.readSettings()
	k.readService()
	if err := cmp.Or(k.readKeys(), k.readEncryption()); err != nil {
		return nil, err
	}
	k.Record.Verified, k.Manifests.Facts = state.VersionsOf(c), k.Record.Facts
	return k, nil
}

func (k *Karmada) report(severity fault.Severity, format string, args ...any) {
	k.Findings = append(k.Findings, severity.Findingf(format, args...))
}
