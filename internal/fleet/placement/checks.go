package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// problem is a finding about one object.
type problem struct {
	fault.Finding
	item *item
	// isSuspension is set if the user has only paused the object, and nothing is wrong with it.
	isSuspension bool
}

// checker collects the problems of a plan.
type checker struct {
	*Plan
	overrider objects.Overrider
	// dryRuns has a connection that supports them, for each member that has one.
	dryRuns map[string]*kube.Cluster

	mu       sync.Mutex
	problems []problem
}

// copyOn is one item on one member.
type copyOn struct {
	*item
	member string
}

func (c *checker) report(i *item, severity fault.Severity, hint, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problems = append(c.problems, problem{Finding: severity.Findingf(format, args...).WithHint(hint), item: i})
}

// check looks at each member that gets an object, and at each copy that is stopped.
func (p *Plan) check(ctx context.Context) ([]problem, error) {
	c := &checker{Plan: p, dryRuns: map[string]*kube.Cluster{}}
	for _, policy := range p.Related.Overrides {
		c.overrider.Add(policy)
	}
	var arriving []copyOn
	for _, i := range p.Items {
		for _, name := range i.arrivals() {
			if c.mayRead(i, name) {
				arriving = append(arriving, copyOn{i, name})
				c.connect(ctx, p.Member(name))
			}
		}
	}
	for _, on := range arriving {
		c.checkName(on)
	}
	err := kube.Parallel(ctx, arriving, c.tryCreate)
	for _, i := range p.movers() {
		c.checkSuspension(i)
	}
	c.checkCapacity()
	err = cmp.Or(err, c.checkStops(ctx))
	slices.SortStableFunc(c.problems, func(a, b problem) int { return cmp.Or(a.item.Compare(b.item.Ref), strings.Compare(a.Cause, b.Cause)) })
	return c.problems, err
}

// mayRead accepts a member that cannot be read only under a policy of the user's that overwrites nothing.
func (c *checker) mayRead(i *item, member string) bool {
	switch why := c.unreachable[member]; {
	case why == nil:
		return true
	case c.isDown(member):
		c.report(i, fault.Fatal, c.Plane.StatusHint("Try again when it is ready"), "member %s cannot be used: %v", member, why)
	case i.entry == nil && i.binding.Spec.ConflictResolution != policyv1alpha1.ConflictOverwrite:
		c.report(i, fault.Warning, fault.From(why).Hint, "%s is not checked before workloads go there: %v", member, why)
	default:
		c.report(i, fault.Fatal, fault.From(why).Hint, "%v", why)
	}
	return false
}

func (c *checker) connect(ctx context.Context, on *objects.Cluster) {
	if _, tried := c.dryRuns[on.Name]; tried {
		return
	}
	var err error
	if on.Direct {
		c.dryRuns[on.Name] = on.Cluster
	} else if c.dryRuns[on.Name], err = c.Plane.AsKarmada(ctx, on.Record); err != nil {
		c.Report(fault.Warning, "Karmada's cluster proxy does not support dry runs. Give --cluster-kubeconfig to run one.",
			"%s is not asked whether it would accept the objects: %v", on, err)
	}
}

// manifestFor is what a Work would send. It is nil if an override fails.
func (c *checker) manifestFor(on copyOn) *unstructured.Unstructured {
	manifest := on.Existing.DeepCopy()
	if count := on.after[on.member]; count > 0 && objects.HasField(manifest, "spec", "replicas") {
		_ = unstructured.SetNestedField(manifest.Object, int64(count), "spec", "replicas") // it has that field
	}
	if _, err := c.overrider.Apply(manifest, c.records[on.member]); err != nil {
		c.report(on.item, fault.Fatal, "Correct that override policy.", "an override of %s fails for %s: %v", on.Ref, on.member, err)
		return nil
	}
	return objects.Portable(manifest)
}

// checkName finds an object of the same name. Only a Namespace or a CRD that is equal is shared, and only a leftover copy is taken back unasked.
func (c *checker) checkName(on copyOn) {
	live := on.Copies[on.member]
	if live == nil || on.before.Has(on.member) && objects.IsManaged(live) {
		return
	}
	manifest := c.manifestFor(on)
	if manifest == nil {
		return
	}
	overwrite, err := c.Interpreter.Overwrite(manifest, live)
	if err != nil {
		c.report(on.item, fault.Fatal, "Fix the interpreter's retention rule.", "%v", err)
		return
	}
	changes := slices.DeleteFunc(overwrite.Paths(), func(path string) bool {
		return strings.HasSuffix(path, corev1.LastAppliedConfigAnnotation) || strings.HasSuffix(path, objects.SkipAutoPropagation)
	})
	on.takenOver[on.member] = changes
	const hint = "Rename or delete it there, or pass --overwrite to let Karmada replace it."
	switch {
	case live.GetDeletionTimestamp() != nil:
		c.report(on.item, fault.Fatal, "Try again when it is gone.", "%s is being deleted on %s", on.Ref, on.member)
	case on.isLeftover(on.member), objects.WasPreserved(live), objects.IsPrerequisite(on.GroupKind) && len(changes) == 0:
	case len(changes) == 0:
		c.report(on.item, fault.Conflict, hint, "%s has its own %s", on.member, on.Ref)
	default:
		c.report(on.item, fault.Conflict, hint, "%s has its own %s, which differs in %s", on.member, on.Ref, fault.FirstFew(changes))
	}
}

// tryCreate has a member check an object, and one of its pods, in a dry run.
func (c *checker) tryCreate(ctx context.Context, on copyOn) error {
	member, direct := c.Member(on.member), c.dryRuns[on.member]
	if !member.HasKind(on.GroupKind, on.Resource.Version) {
		// A run that was stopped may have sent the CRD a moment ago.
		if crd := c.Known[objects.Ref{GroupKind: objects.CRDKind, Name: on.Resource.GroupResource().String()}]; crd == nil || !crd.after.Has(on.member) {
			c.report(on.item, fault.Fatal, "Install that API on the member, or have Karmada send its CRD there.", "%s does not serve %s", member, on.Existing.GroupVersionKind())
		}
		return nil
	}
	manifest := c.manifestFor(on)
	if manifest == nil || direct == nil || on.Copies[on.member] != nil {
		return nil
	}
	if policy, _, _ := unstructured.NestedString(manifest.Object, "spec", "ipFamilyPolicy"); policy == string(corev1.IPFamilyPolicyPreferDualStack) {
		unstructured.RemoveNestedField(manifest.Object, "spec", "ipFamilies") // as in its Work
	}
	// A dry run needs a namespace that exists. What only that other one forbids does not count.
	namespace := c.Known[objects.Ref{GroupKind: objects.NamespaceKind, Name: on.Namespace}]
	isStandIn := namespace != nil && namespace.Copies[on.member] == nil && slices.Contains(namespace.arrivals(), on.member)
	if isStandIn {
		manifest.SetNamespace(metav1.NamespaceDefault)
	}
	_, err := direct.Dynamic.Resource(on.Resource).Namespace(manifest.GetNamespace()).Create(ctx, manifest, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if template, found := podTemplateOf(manifest); err == nil && found && !isStandIn {
		template.Spec.ServiceAccountName, template.Spec.DeprecatedServiceAccount = "", "" // it may be sent first
		err = direct.DryRunPod(ctx, on.Namespace, *template)
	}
	switch {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err) && !isStandIn:
		c.report(on.item, fault.Fatal, "Change the template, give it an override for that member, or change the member's rule.",
			"%s would refuse %s: %s", on.member, on.Ref, diagnose.Shorten(err.Error()))
	case err != nil && !apierrors.IsForbidden(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err):
		return fmt.Errorf("cannot ask %s whether it accepts %s: %w", member, on.Ref, err)
	}
	return nil
}

// podTemplateOf leaves out a StatefulSet's, whose pods get more volumes than it has.
func podTemplateOf(manifest *unstructured.Unstructured) (*corev1.PodTemplateSpec, bool) {
	fields, found, _ := unstructured.NestedMap(manifest.Object, "spec", "template")
	template, err := objects.Decode[corev1.PodTemplateSpec](&unstructured.Unstructured{Object: fields})
	return template, found && err == nil && len(template.Spec.Containers) > 0 && !objects.HasField(manifest, "spec", "volumeClaimTemplates")
}

func (c *checker) checkSuspension(i *item) {
	if i.binding == nil {
		return
	}
	if suspension := i.binding.Spec.Suspension; suspension != nil &&
		(i.binding.Spec.SchedulingSuspended() || ptr.Deref(suspension.Dispatching, false) || suspension.DispatchingOnClusters != nil) {
		finding := fault.Fatal.Findingf("%s is suspended", i.Ref).WithHint("Remove spec.suspension from its policy first.")
		c.problems = append(c.problems, problem{Finding: finding, item: i, isSuspension: true})
	}
}

// checkCapacity adds up what the new replicas request. The old ones still run meanwhile, so they free nothing.
func (c *checker) checkCapacity() {
	for _, name := range c.memberNames() {
		summary, requested := c.records[name].Status.ResourceSummary, map[corev1.ResourceName]float64{}
		for _, i := range c.movers() {
			added := float64(i.after[name] - i.before[name])
			if added <= 0 || summary == nil || len(summary.Allocatable) == 0 || i.Copies[name] != nil && !i.before.Has(name) {
				continue
			}
			each := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}
			if i.binding != nil && i.binding.Spec.ReplicaRequirements != nil {
				maps.Copy(each, i.binding.Spec.ReplicaRequirements.ResourceRequest)
			}
			for _, kind := range slices.Sorted(maps.Keys(each)) {
				of := func(list corev1.ResourceList) float64 { return new(list[kind]).AsApproximateFloat64() }
				if requested[kind] += added * of(each); requested[kind] > of(summary.Allocatable)-of(summary.Allocated)-of(summary.Allocating) {
					c.report(i, fault.Conflict, "Add nodes, or lower the requests. If the member adds nodes by itself, pass --overwrite.",
						"%s has too little free %s for %s", name, kind, i.Ref)
					break
				}
			}
		}
	}
}

// checkStops refuses to delete a copy that would take a claim with it.
func (c *checker) checkStops(ctx context.Context) error {
	owners := map[string]map[types.UID]string{}
	for _, i := range c.movers() {
		for _, name := range slices.DeleteFunc(c.memberNames(), func(name string) bool { return !i.mayStopOn(name) }) {
			if retention, _, _ := unstructured.NestedString(i.Existing.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"); retention == "Delete" {
				c.report(i, fault.Fatal, "Set its persistentVolumeClaimRetentionPolicy to Retain first.", "stopping %s on %s would delete its claims", i.Ref, name)
			}
			if why := c.unreachable[name]; why != nil {
				if i.Group != appsv1.GroupName {
					c.report(i, fault.Fatal, fault.From(why).Hint, "it is not known whether %s owns a claim on %s: %v", i.Ref, name, why)
				}
				continue
			}
			if owners[name] == nil {
				var err error
				if owners[name], err = ownersOfClaims(ctx, c.Member(name)); err != nil {
					return err
				}
			}
			if live := i.Copies[name]; live != nil && owners[name][live.GetUID()] != "" {
				c.report(i, fault.Fatal, "Remove that claim's ownerReference on the member first.", "stopping %s on %s would delete %s", i.Ref, name, owners[name][live.GetUID()])
			}
		}
		if i.isShrinking() && objects.HasField(i.Existing, "spec", "volumeClaimTemplates") {
			if retention, _, _ := unstructured.NestedString(i.Existing.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"); retention == "Delete" {
				c.report(i, fault.Fatal, "Set its persistentVolumeClaimRetentionPolicy to Retain first.", "shrinking %s would delete claims", i.Ref)
			}
		}
	}
	return nil
}

// isShrinking reports whether a member that keeps the workload may get fewer replicas.
func (i *item) isShrinking() bool {
	isDivided := i.placement().ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided
	onlyGrows := i.leaves != "" && len(i.placement().SpreadConstraints) == 0
	return isDivided && !onlyGrows && objects.HasField(i.Existing, "spec", "replicas") &&
		slices.ContainsFunc(i.before.Members(), func(name string) bool { return i.after == nil || i.after.Has(name) })
}

// ownersOfClaims names a claim for each object that would take one with it, directly or through a StatefulSet.
func ownersOfClaims(ctx context.Context, on *objects.Cluster) (map[types.UID]string, error) {
	owners := map[types.UID]string{}
	for _, kind := range []kube.Kind{kube.Claims, kube.StatefulSets} {
		err := on.EachMetadata(ctx, kind.GroupVersionResource, "", func(object *metav1.PartialObjectMetadata) {
			claim := owners[object.UID]
			if kind == kube.Claims {
				claim = objects.Ref{GroupKind: objects.ClaimKind, Namespace: object.Namespace, Name: object.Name}.String()
			}
			for _, owner := range object.OwnerReferences {
				owners[owner.UID] = cmp.Or(owners[owner.UID], claim)
			}
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the %s of %s: %w", kind.Resource, on, err)
		}
	}
	return owners, nil
}
