package promote

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// grant is a role or a binding that the promoted accounts need, and that is outside the selection.
type grant struct {
	objects.Ref
	member, purpose string
}

// findGrants lists what stays with the members. It is not taken along, since in the control plane it would be in force too.
func (p *Plan) findGrants(ctx context.Context) error {
	isRBAC := func(i *item) bool {
		return i.action != skip && (i.GroupKind == objects.AccountKind || i.Group == rbacv1.GroupName)
	}
	if len(p.request.Namespaces) == 0 && len(p.Where(isRBAC)) == 0 {
		return nil
	}
	for _, c := range p.Members {
		before := len(p.grants)
		if err := p.findGrantsOn(ctx, c); apierrors.IsForbidden(err) {
			p.Report(fault.Warning, "", "the bindings of %s may not be read, so the plan does not say which ones the accounts need", c)
		} else if err != nil {
			return fmt.Errorf("cannot read the roles and bindings of %s: %w", c, err)
		}
		if len(p.grants) > before {
			p.Report(fault.Warning, "Create them on any member that you add, or promote them by name.",
				"the accounts need roles or bindings that stay with %s, listed under Left out", c)
		}
	}
	return nil
}

func (p *Plan) findGrantsOn(ctx context.Context, c *objects.Cluster) error {
	// A ClusterRoleBinding has the fields of a RoleBinding.
	var bindings []*rbacv1.RoleBinding
	for _, resource := range []string{"clusterrolebindings", "rolebindings"} {
		err := objects.Visit(ctx, c.Dynamic.Resource(rbacv1.SchemeGroupVersion.WithResource(resource)), func(binding *rbacv1.RoleBinding) {
			if p.accountIn(binding) != "" || p.takes(rbacRef(binding.Kind, binding.Namespace, binding.Name)) {
				bindings = append(bindings, binding)
			}
		})
		if err != nil {
			return err
		}
	}
	add := func(ref objects.Ref, live metav1.Object, purpose string) {
		isListed := func(g grant) bool { return g.Ref == ref && g.member == c.Name }
		if !p.takes(ref) && !objects.IsManaged(live) && !slices.ContainsFunc(p.grants, isListed) {
			p.grants = append(p.grants, grant{ref, c.Name, purpose})
		}
	}
	for _, binding := range bindings {
		ref, role := rbacRef(binding.Kind, binding.Namespace, binding.Name), rbacRef(binding.RoleRef.Kind, binding.Namespace, binding.RoleRef.Name)
		add(ref, binding, "gives permissions to "+p.accountIn(binding))
		if role.GroupKind == objects.ClusterRoleKind {
			role.Namespace = ""
		}
		if p.takes(role) {
			continue
		}
		live, err := c.Find(ctx, role, "")
		if err != nil {
			return err
		}
		if live != nil && !graph.IsBuiltIn(live) {
			add(role, live, "is the role of "+ref.String())
		}
	}
	return nil
}

func rbacRef(kind, namespace, name string) objects.Ref {
	return objects.Ref{GroupKind: schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}, Namespace: namespace, Name: name}
}

func (p *Plan) takes(ref objects.Ref) bool { return p.Known[ref] != nil && p.Known[ref].action != skip }

// accountIn names a subject of a binding that belongs to the promoted application, or returns "".
func (p *Plan) accountIn(binding *rbacv1.RoleBinding) string {
	for _, subject := range binding.Subjects {
		account := objects.Ref{GroupKind: objects.AccountKind, Namespace: cmp.Or(subject.Namespace, binding.Namespace), Name: subject.Name}
		if subject.Kind == rbacv1.ServiceAccountKind && (p.takes(account) || p.request.IsWhole(account.Namespace)) {
			return account.String()
		}
		if namespace, found := strings.CutPrefix(subject.Name, "system:serviceaccounts:"); found && subject.Kind == rbacv1.GroupKind && p.request.IsWhole(namespace) {
			return "the accounts of namespace " + namespace
		}
	}
	return ""
}

func (p *Plan) describeGrants() (lines []string) {
	for _, g := range p.grants {
		lines = append(lines, fmt.Sprintf("%s, which %s: stays with %s", g.Ref, g.purpose, g.member))
	}
	return lines
}
