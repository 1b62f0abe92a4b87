package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
)

// fleet is the control plane at one moment. Its methods send no request.
type fleet struct {
	now         time.Time
	members     map[string]member
	memberNames []string
	// policies and overrides are by namespace, with the cluster-scoped ones under "".
	policies  map[string][]*policyv1alpha1.PropagationPolicy
	overrides map[string][]*policyv1alpha1.OverridePolicy
	overrider objects.Overrider
	// seesOverrides is not set for a user who may not list all of those, such as one with the view role.
	seesOverrides bool
	// syncFailures are the events that say that an object's Work could not be made. They outlast the failure.
	syncFailures map[objects.Ref]*corev1.Event

	// subjects are ordered by namespace and name.
	subjects []*subject
	byRef    map[objects.Ref]*subject

	policyFindings []report.AppFinding
	// commands are for karmada-install, and kubectl for the Karmada API.
	commands, kubectl cmdline.Target
}

type member struct {
	report.Member
	record *clusterv1alpha1.Cluster
}

// subject is an object of the control plane, with the verdict on it.
type subject struct {
	report.Workload
	ref        objects.Ref
	isWorkload bool
	// binding is nil if Karmada has made none, and template if it was not read.
	binding  *workv1alpha2.ResourceBinding
	template metav1.Object
	// idle is the time since either has changed, or its status.
	idle time.Duration
	// blamed is the member whose copy has given the verdict, if one has.
	blamed string
}

func (s *subject) kind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(s.APIVersion, s.Kind)
}

// selectable has what a policy's selector looks at.
func (s *subject) selectable() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(s.kind())
	object.SetNamespace(s.Namespace)
	object.SetName(s.Name)
	if s.template != nil {
		object.SetLabels(s.template.GetLabels())
	}
	return object
}

// snapshot has every binding, and the templates of all workloads.
func (r *reader) snapshot(ctx context.Context) (*fleet, error) {
	f, err := r.withoutTemplates(ctx)
	if err != nil {
		return nil, err
	}
	kinds := sets.New(builtInWorkloads...)
	for _, s := range f.subjects {
		if s.binding.Spec.IsWorkload() {
			kinds.Insert(s.kind())
		}
	}
	if err := r.loadTemplates(ctx, kinds); err != nil {
		return nil, err
	}
	for kind, templates := range r.templates {
		for template, written := range templates.all {
			if !karmadaapi.IsReserved(template.Namespace) {
				f.add(kind, template.Namespace, template.Name, written).template = template
			}
		}
	}
	for _, s := range f.subjects {
		s.isWorkload = kinds.Has(s.kind())
	}
	slices.SortFunc(f.subjects, func(a, b *subject) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	})
	return f, nil
}

func (r *reader) withoutTemplates(ctx context.Context) (*fleet, error) {
	f := &fleet{
		now: time.Now().Add(r.clockAhead), members: map[string]member{}, byRef: map[objects.Ref]*subject{}, syncFailures: map[objects.Ref]*corev1.Event{},
		policies: map[string][]*policyv1alpha1.PropagationPolicy{}, overrides: map[string][]*policyv1alpha1.OverridePolicy{},
		seesOverrides: len(r.overrides) == len(r.namespaces) && len(r.clusterOverrides) > 0,
		commands:      r.plane.Commands, kubectl: r.plane.KarmadaCommands(),
	}
	if err := r.addMembers(ctx, f); err != nil {
		return nil, err
	}
	for binding, written := range r.bindings.all {
		f.addBinding(binding, written)
	}
	for binding, written := range r.clusterBindings.all {
		f.addBinding((*workv1alpha2.ResourceBinding)(binding), written)
	}
	for policy := range r.policies.all {
		f.policies[policy.Namespace] = append(f.policies[policy.Namespace], policy)
	}
	for policy := range r.clusterPolicies.all {
		f.policies[""] = append(f.policies[""], (*policyv1alpha1.PropagationPolicy)(policy))
	}
	for policy := range r.overrides.all {
		f.addOverride(policy)
	}
	for policy := range r.clusterOverrides.all {
		f.addOverride((*policyv1alpha1.OverridePolicy)(policy))
	}
	for event := range r.syncFailures.all {
		if about := event.InvolvedObject; !objects.IsRetried(event.Message) {
			f.syncFailures[objects.Ref{GroupKind: about.GroupVersionKind().GroupKind(), Namespace: about.Namespace, Name: about.Name}] = event
		}
	}
	return f, nil
}

func (r *reader) addMembers(ctx context.Context, f *fleet) (err error) {
	var records []clusterv1alpha1.Cluster
	for record := range r.clusters.all {
		records = append(records, *record)
	}
	if time.Since(r.checkedAt) >= checkInterval {
		// A watch that has lost its server looks like one of a fleet in which nothing changes.
		if r.watches {
			if err := r.checkConnection(ctx); err != nil {
				return err
			}
		}
		// Without the Leases, a dead agent shows a little later, when Karmada marks its Cluster.
		if r.silentAgents, err = rollout.SilentAgents(ctx, r.plane.API, records...); err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("cannot read the agents' Leases: %s", fault.Reason(err))
		}
		r.checkedAt = time.Now()
	}
	for i, record := range records {
		f.members[record.Name] = member{status.MemberOf(&record, r.silentAgents[record.Name]), &records[i]}
		f.memberNames = append(f.memberNames, record.Name)
	}
	for _, name := range r.scope.Members {
		if _, found := f.members[name]; !found {
			return fault.Refusef("there is no member named %q%s", name, nearest(name, f.memberNames))
		}
	}
	return nil
}

// add returns the subject of that name, which it creates if need be.
func (f *fleet) add(kind schema.GroupVersionKind, namespace, name string, written time.Time) *subject {
	ref := objects.Ref{GroupKind: kind.GroupKind(), Namespace: namespace, Name: name}
	s := f.byRef[ref]
	if s == nil {
		s = &subject{ref: ref, idle: f.now.Sub(written)}
		s.Object, s.Copies = report.Object{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: namespace, Name: name}, []report.Copy{}
		f.byRef[ref], f.subjects = s, append(f.subjects, s)
	}
	s.idle = min(s.idle, f.now.Sub(written))
	return s
}

func (f *fleet) addBinding(binding *workv1alpha2.ResourceBinding, written time.Time) {
	bound := binding.Spec.Resource
	f.add(schema.FromAPIVersionAndKind(bound.APIVersion, bound.Kind), bound.Namespace, bound.Name, written).binding = binding
}

func (f *fleet) addOverride(policy *policyv1alpha1.OverridePolicy) {
	f.overrides[policy.Namespace] = append(f.overrides[policy.Namespace], policy)
	f.overrider.Add(policy)
}

// inReach returns the policies that can select an object in a namespace: that namespace's, and then the cluster-scoped ones.
func inReach[P any](byNamespace map[string][]P, namespace string) []P {
	if namespace == "" {
		return byNamespace[""]
	}
	return slices.Concat(byNamespace[namespace], byNamespace[""])
}

// editHint ends a sentence with the command that edits a policy.
func (f *fleet) editHint(sentence, kind, namespace, name string) string {
	kubectl := f.kubectl
	kubectl.Namespace = namespace
	return fault.CommandHint(sentence, kubectl.Kubectl("edit", strings.ToLower(kind), name))
}

// policyHint is editHint for the policy that has claimed an object. Without one it is only the sentence.
func (f *fleet) policyHint(sentence string, s *subject) string {
	if s.binding != nil {
		if id := objects.ClaimOf(s.binding); id.Name != "" {
			return f.editHint(sentence, id.Kind(), id.Namespace, id.Name)
		}
	}
	return sentence + "."
}

// promoteCommand takes over a member's object.
func (f *fleet) promoteCommand(object report.Object, member string) string {
	words := []string{object.Argument(), "-C", member}
	if object.Namespace != "" {
		words = append(words, "-n", object.Namespace)
	}
	return f.commands.Installer("promote", words...)
}
