package preflight

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file guards what the namespace already holds.

// namespace refuses to take over an object that someone else made.
func (s Subject) namespace(ctx context.Context) []fault.Finding {
	if s.Host.Namespace == nil || s.Stored.IsBeingAdopted() {
		return nil
	}
	name := s.Host.Namespace.Name
	if s.Host.Namespace.DeletionTimestamp != nil {
		return blocker("namespace %s is being deleted", name).hint("Wait until it is gone, or choose another with --namespace.")
	}
	foreignObjects, err := s.foreignObjects(ctx)
	if err != nil || len(foreignObjects) == 0 {
		return FromError("", unlessForbidden(err))
	}
	foreign := foreignObjects[0]
	if _, addon := config.Name(foreign.Name).Addon(); addon && s.Stored != nil {
		return blocker("%s %s was made by another tool", foreign.Kind, foreign.Name).hint("Remove it first: karmadactl addons disable %s", foreign.Name)
	}
	if s.Stored == nil && discover.HasForeign(ctx, s.Cluster, name) {
		return blocker("namespace %s holds another tool's Karmada", name).
			hint("%s", fault.CommandHint("Choose another --namespace, or take that install over with its data and members", s.commands().Installer("adopt")))
	}
	return blocker("namespace %s holds another tool's Karmada, or parts of one: %s %s was not made by karmada-install", name, foreign.Kind, foreign.Name).
		hint("Choose another --namespace, or remove that install with the tool that made it, such as karmadactl deinit.")
}

// foreignObjects lists others' objects that have a name that the install needs, or are a Karmada. It asks for
// names, so that a rerun costs the same however much else the namespace holds.
func (s Subject) foreignObjects(ctx context.Context) ([]*metav1.PartialObjectMetadata, error) {
	namespace, kinds := s.Host.Namespace.Name, []kube.Kind{kube.Deployments, kube.StatefulSets, kube.Services, kube.Secrets}
	var found []*metav1.PartialObjectMetadata
	if s.Stored == nil {
		deployments, err := s.Cluster.Inventory(ctx, namespace, kube.Selector{}, kube.Deployments)
		if err != nil {
			return nil, err
		}
		// Karmada's operator and chart put a name of their own in front.
		found = slices.DeleteFunc(deployments, func(d *metav1.PartialObjectMetadata) bool {
			return manifests.ComponentOf(d) != config.NameAPIServer && !strings.HasSuffix(d.Name, "-aggregated-apiserver")
		})
	}
	managed, err := s.Cluster.Inventory(ctx, namespace, kube.Selector{Labels: manifests.ManagedSelector}, kinds...)
	if err != nil {
		return nil, err
	}
	planned := s.Manifests.HostObjects()
	for _, kind := range kinds {
		for _, object := range planned {
			exists := func(o *metav1.PartialObjectMetadata) bool { return o.Kind == kind.Name && o.Name == object.GetName() }
			if reflect.TypeOf(object).Elem().Name() != kind.Name || slices.ContainsFunc(managed, exists) {
				continue
			}
			named, err := s.Cluster.Inventory(ctx, namespace, kube.Named(object.GetName()), kind)
			if err != nil {
				return nil, err
			}
			found = append(found, named...)
		}
	}
	return slices.DeleteFunc(found, func(o *metav1.PartialObjectMetadata) bool { return manifests.IsManaged(o) }), nil
}

// etcdNodes names the loss when no node with etcd's data is left, as after a cloud has replaced them.
func (s Subject) etcdNodes(context.Context) []fault.Finding {
	nodes := s.Manifests.Facts.EtcdNodes
	if s.Stored == nil || !s.Stored.HoldsData || len(nodes) == 0 || slices.ContainsFunc(nodes, func(node string) bool { return !s.Host.Lacks(node) }) {
		return nil
	}
	command := s.Stored.StartEmptyCommand(s.commands())
	if len(nodes) > 1 {
		command = s.commands().Installer("uninstall", "--purge-data")
	}
	return blocker("etcd's data is in %s on %s, and the cluster no longer has such a node", s.Manifests.Config.EtcdDataPath(), strings.Join(nodes, ", ")).
		hint("%s\n%s", fault.CommandHint("If you can, bring that node back. If you have a backup", s.commands().Installer("restore", "FILE")),
			fault.CommandHint("To give up the data instead", command))
}

// oldData finds data whose keys are gone, as far as the API shows it. A Job looks into a hostPath later, before etcd starts.
func (s Subject) oldData(ctx context.Context) []fault.Finding {
	if s.KeysHidden || s.Manifests.Keys[pki.CA].Cert != nil || s.Host.Namespace == nil || s.Manifests.EtcdMembers() == 0 {
		return nil
	}
	etcd, err := s.Cluster.AppsV1().StatefulSets(s.Host.Namespace.Name).Get(ctx, s.Manifests.NameOf(config.NameEtcd), metav1.GetOptions{})
	if err == nil && manifests.IsManaged(etcd) {
		return blocker("etcd is running, but the Secret %s with its keys is gone", state.RootsSecret).
			hint("Restore the Secret. Or run uninstall, which keeps the data, and install with --etcd-orphaned-data=reuse.")
	}
	if s.Manifests.Config.Etcd.Local.OrphanedData != "" || s.Manifests.EtcdOnHostPath() || !s.Manifests.EtcdUsesClaims() {
		return nil
	}
	for member := range s.Manifests.EtcdMembers() {
		claim, err := s.Cluster.CoreV1().PersistentVolumeClaims(s.Host.Namespace.Name).Get(ctx, s.Manifests.EtcdClaim(member).Name, metav1.GetOptions{})
		if err == nil && claim.Status.Phase == corev1.ClaimBound {
			return blocker("claim %s may hold etcd data of an earlier install whose keys are gone", claim.Name).
				hint("Pass --etcd-orphaned-data=reuse to keep its objects under new keys, or =wipe to delete the claim.")
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return FromError("", unlessForbidden(err))
		}
	}
	return nil
}

// Storage describes everything that ties etcd to its data. Two configs with the same text can use the same data.
func Storage(c *config.Config) string {
	if c.Etcd.IsExternal() {
		return fmt.Sprintf("an external etcd with key prefix %q", c.Etcd.External.KeyPrefix)
	}
	local := c.Etcd.Local
	members := fault.Counted(int(local.Replicas), "member")
	switch local.StorageMode {
	case config.HostPath:
		return fmt.Sprintf("%s on hostPath %s", members, c.EtcdDataPath())
	case config.PVC:
		return fmt.Sprintf("%s on %s claims of class %q", members, local.PVCSize, local.StorageClass)
	}
	return members + " on emptyDir"
}

func (s Subject) fixedSettings(context.Context) []fault.Finding {
	if s.Stored == nil || !s.Stored.HoldsData {
		return nil
	}
	commands := s.commands()
	// Pasted together, the purge must not follow a backup that failed.
	hint := fault.CommandHint("Leave that setting as it was. To move the data instead, give the new settings to the last of these",
		strings.Join([]string{commands.Installer("backup", "FILE"), commands.Installer("uninstall", "--purge-data"), commands.Installer("restore", "FILE")}, " &&\n  "))
	before, wanted := manifests.Builder{Config: &s.Stored.Config, Facts: s.Stored.Facts}, s.Manifests.Config.Clone()
	before.Facts.EtcdSeed = s.Manifests.Facts.EtcdSeed // only a restore changes it, which replaces the data anyway
	if !before.EtcdOnEmptyDir() {                      // a resize restarts the first member, which emptyDir does not survive
		wanted.Etcd.Local.Replicas = before.Config.Etcd.Local.Replicas
	}
	if was := Storage(before.Config); was != Storage(&wanted) {
		return blocker("etcd holds data as %s, which cannot change to %s", was, Storage(s.Manifests.Config)).hint("%s", hint)
	}
	if s.Manifests.EtcdOnEmptyDir() && !equality.Semantic.DeepEqual(before.Pod(config.NameEtcd).Spec, s.Manifests.Pod(config.NameEtcd).Spec) {
		return blocker("this change would restart etcd, and on emptyDir that loses all data").hint("%s", hint)
	}
	return nil
}
