package adopt

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// An owner is what could change or delete the old install. Each method may be repeated.
type owner interface {
	// describe says what the adoption does to it.
	describe() string
	// check fails if detach would. It returns the owner's own objects, which a GitOps tool may have made.
	check(context.Context) ([]metav1.Object, error)
	// detach keeps it from acting, and attach undoes that.
	detach(context.Context) error
	attach(context.Context) error
	// remove deletes it, and nothing that it has made.
	remove(context.Context) error
}

func ownerOf(host *kube.Cluster, old *discover.Karmada) owner {
	switch old.Owner.Tool {
	case discover.Helm:
		return release{host, old.Owner}
	case discover.Operator:
		resource := schema.GroupVersionResource{Group: "operator.karmada.io", Version: "v1alpha1", Resource: "karmadas"}
		return karmadaResource{host.Dynamic.Resource(resource).Namespace(old.Owner.Namespace), old.Owner}
	}
	return noOwner{}
}

// noOwner stands for a tool that acts only when it is run.
type noOwner struct{}

func (noOwner) describe() string                               { return "" }
func (noOwner) check(context.Context) ([]metav1.Object, error) { return nil, nil }
func (noOwner) detach(context.Context) error                   { return nil }
func (noOwner) attach(context.Context) error                   { return nil }
func (noOwner) remove(context.Context) error                   { return nil }

// release is Helm's. Helm finds its records by their label owner, and with none it deletes nothing.
type release struct {
	host *kube.Cluster
	discover.Owner
}

const attached, detached = "helm", "karmada-install-detached"

func (release) describe() string {
	return "Helm forgets it, so helm uninstall deletes nothing. The role of its hooks, which allows everything, is deleted."
}

func (r release) records(ctx context.Context, owner string) ([]*metav1.PartialObjectMetadata, error) {
	return r.host.Inventory(ctx, r.Namespace, kube.Selector{Labels: labels.Set{"owner": owner, "name": r.Name}.String()}, kube.Secrets, kube.ConfigMaps)
}

func (r release) check(ctx context.Context) ([]metav1.Object, error) {
	records, err := r.records(ctx, attached)
	if err == nil && len(records) == 0 {
		return nil, fault.New("namespace %s has no record of %s to detach", r.Namespace, r.Owner).Hintf("Helm may keep it in a database; delete it there.")
	}
	return nil, err
}

func (r release) relabel(ctx context.Context, from, to string) error {
	records, err := r.records(ctx, from)
	if err != nil {
		return err
	}
	return kube.Parallel(ctx, records, func(ctx context.Context, record *metav1.PartialObjectMetadata) error {
		client, err := r.host.Resource(record)
		if err == nil {
			_, err = client.Patch(ctx, record.Name, types.MergePatchType, kube.Metadata{Labels: map[string]*string{"owner": &to}}.Patch(), metav1.PatchOptions{})
		}
		return err
	})
}

func (r release) detach(ctx context.Context) error { return r.relabel(ctx, attached, detached) }
func (r release) attach(ctx context.Context) error { return r.relabel(ctx, detached, attached) }

// remove leaves the role if the user may not delete it. Not even helm uninstall would.
func (r release) remove(ctx context.Context) error {
	hook := r.Name + "-hook-job"
	binding, err := r.host.RbacV1().ClusterRoleBindings().Get(ctx, hook, metav1.GetOptions{})
	if err == nil && slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Namespace == r.Namespace && s.Name == hook }) {
		err = kube.DeleteAll(ctx, r.host, []kube.Object{&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: hook}}, binding})
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return err
	}
	records, err := r.records(ctx, detached)
	return cmp.Or(err, kube.DeleteAll(ctx, r.host, records))
}

// karmadaResource is the operator's. Its finalizer deletes the install unless it has a label, and the operator repairs it unless it is suspended.
type karmadaResource struct {
	client dynamic.ResourceInterface
	discover.Owner
}

func (karmadaResource) describe() string {
	return "It is suspended, and deleted at the end without what it has made."
}

func (r karmadaResource) suspend(ctx context.Context, dryRun ...string) (*unstructured.Unstructured, error) {
	patch := `{"metadata":{"labels":{"operator.karmada.io/disable-cascading-deletion":"true"}},"spec":{"suspend":true}}`
	return r.client.Patch(ctx, r.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
}

func (r karmadaResource) check(ctx context.Context) ([]metav1.Object, error) {
	resource, err := r.suspend(ctx, metav1.DryRunAll)
	if err != nil {
		return nil, fault.New("cannot suspend %s: %s", r.Owner, fault.Reason(err)).
			Hintf("If it is in another cluster, set its spec.suspend there, and its label operator.karmada.io/disable-cascading-deletion.")
	}
	if suspended, _, _ := unstructured.NestedBool(resource.Object, "spec", "suspend"); !suspended {
		return nil, fault.New("this operator is too old to suspend its resource %s", r.Name).Hintf("Upgrade the operator, or stop it for good.")
	}
	return []metav1.Object{resource}, nil
}

func (r karmadaResource) detach(ctx context.Context) error {
	_, err := r.suspend(ctx)
	return ignoreNotFound(err)
}

// attach leaves the label, which only protects.
func (r karmadaResource) attach(ctx context.Context) error {
	_, err := r.client.Patch(ctx, r.Name, types.MergePatchType, []byte(`{"spec":{"suspend":null}}`), metav1.PatchOptions{})
	return ignoreNotFound(err)
}

// remove takes the finalizer off first, since the operator does nothing for a resource that is suspended.
func (r karmadaResource) remove(ctx context.Context) error {
	return ignoreNotFound(kube.RetryOnConflict(ctx, func() error {
		resource, err := r.client.Get(ctx, r.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		resource.SetFinalizers(slices.DeleteFunc(resource.GetFinalizers(), func(name string) bool { return name == "operator.karmada.io/finalizer" }))
		if _, err := r.client.Update(ctx, resource, metav1.UpdateOptions{}); err != nil {
			return err
		}
		return r.client.Delete(ctx, r.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
	}))
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
