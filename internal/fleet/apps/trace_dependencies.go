package apps

import (
	"cmp"
	"context"
	"slices"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/report"
)

// dependency is an object that the traced one needs.
type dependency struct {
	ref      objects.Ref
	resource schema.GroupVersionResource
	// binding is nil if Karmada sends it nowhere.
	binding *workv1alpha2.ResourceBinding
	// isAbsent is set if Karmada is known not to have it.
	isAbsent bool
}

// dependencies asks Karmada's interpreters. Those that are found by their labels are left out.
func (t *tracer) dependencies(ctx context.Context) []dependency {
	if t.template == nil || len(t.subject.Copies) == 0 {
		return nil
	}
	interpreter, err := objects.LoadInterpreter(ctx, t.plane)
	if err != nil {
		interpreter = objects.BuiltInInterpreter()
	}
	references, err := interpreter.Dependencies(ctx, t.template)
	if err != nil {
		t.unread.note("The dependencies are not shown: NAMES.", diagnose.Shorten(err.Error()))
	}
	var all []dependency
	for _, reference := range slices.Concat(references, objects.RecordedDependencies(t.subject.binding)) {
		kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
		ref := objects.Ref{GroupKind: kind, Namespace: reference.Namespace, Name: reference.Name}
		mapping, _ := t.karmada.Mapping(kind, reference.APIVersion)
		if mapping != nil && ref.Name != "" && !slices.ContainsFunc(all, func(d dependency) bool { return d.ref == ref }) {
			all = append(all, dependency{ref: ref, resource: mapping.Resource})
		}
	}
	slices.SortFunc(all, func(a, b dependency) int { return a.ref.Compare(b.ref) })
	var tasks []func() error
	for i, d := range all {
		tasks = append(tasks, func() error {
			bindings := objects.ResourceBindings.In(t.plane.API.Dynamic, d.ref.Namespace)
			if found, _ := objects.Find(ctx, bindings, d.ref.BindingName().Name); found != nil {
				all[i].binding, _ = objects.Decode[workv1alpha2.ResourceBinding](found)
			} else {
				_, err := t.metadata.Resource(d.resource).Namespace(d.ref.Namespace).Get(ctx, d.ref.Name, metav1.GetOptions{})
				all[i].isAbsent = apierrors.IsNotFound(err)
			}
			return nil
		})
	}
	_ = runAll(ctx, tasks) // they fail only when ctx ends, which the caller sees
	return all
}

// dependencyOn blames a dependency only if the copy is in trouble: it may be optional, or the member may have its own.
func (t *tracer) dependencyOn(ctx context.Context, d dependency, member string, copyIsTroubled bool) report.Verdict {
	if objects.AppliedOn(d.binding, member) {
		return report.OK.Because("", "sent by Karmada")
	}
	name := d.ref.Kind + " " + d.ref.Name
	cause, fix := "Karmada does not send it there", t.policyHint("Set propagateDeps: true in the policy, or add "+name+" to its resourceSelectors", t.subject)
	switch {
	case objects.TargetsOf(d.binding).Has(member):
		traced := report.Object{APIVersion: d.resource.GroupVersion().String(), Kind: d.ref.Kind, Name: d.ref.Name}
		cause, fix = "its Work is not applied", fault.CommandHint("See why", t.commands.Installer("trace", traced.Argument(), "-n", cmp.Or(d.ref.Namespace, "default")))
	case d.isAbsent && t.subject.binding.Spec.PropagateDeps:
		cause, fix = "it is not in Karmada", "Create "+name+" in Karmada."
	case d.isAbsent:
		cause, fix = "it is not in Karmada", t.policyHint("Create "+name+" in Karmada, and set propagateDeps: true in the policy", t.subject)
	}
	switch live, err := t.liveOn(ctx, member, d.resource, d.ref); {
	case live != nil:
		return report.OK.Because("", "the member has its own")
	case err != nil && copyIsTroubled:
		return report.Unknown.Because(report.MissingDependency, "%s may be missing on %s: %s", name, member, cause).WithFix(fix)
	case copyIsTroubled:
		return report.Problem.Because(report.MissingDependency, "%s is missing on %s: %s", name, member, cause).WithFix(fix)
	}
	return report.Unused.Because("", "%s", cause)
}
