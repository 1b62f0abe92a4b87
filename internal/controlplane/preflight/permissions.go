package preflight

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

type permission struct {
	group, resource string
	verbs           []string
	clusterWide     bool
}

var (
	observe = []string{"list", "watch"}
	manage  = []string{"get", "list", "watch", "create", "patch", "delete"}
)

func (s Subject) required() []permission {
	required := []permission{
		{"", "nodes", observe, true},
		{"", "namespaces", []string{"get"}, true},
		{"", "configmaps", manage, false},
		{"", "secrets", manage, false},
		{"", "services", manage, false},
		{"", "persistentvolumeclaims", manage, false},
		{"", "pods", manage, false},
		{"", "pods/portforward", []string{"create"}, false},
		{"", "pods/log", []string{"get"}, false},
		{"", "events", observe, false},
		{"apps", "deployments", manage, false},
		{"apps", "statefulsets", manage, false},
		{"apps", "replicasets", observe, false},
		{"batch", "jobs", manage, false},
		{"policy", "poddisruptionbudgets", manage, false},
		{"coordination.k8s.io", "leases", manage, false},
	}
	if s.Host.Namespace == nil {
		required = append(required, permission{"", "namespaces", []string{"create"}, true})
	}
	if s.Manifests.EtcdOnHostPath() && s.Manifests.EtcdUsesClaims() {
		required = append(required, permission{"", "persistentvolumes", manage, true})
	}
	return required
}

func (s Subject) permissions(ctx context.Context) []fault.Finding {
	if everything, _ := s.may(ctx, permission{group: "*", resource: "*", clusterWide: true}, "*"); everything {
		return nil
	}
	required := s.required()
	denied := make([][]string, len(required))
	var group errgroup.Group
	for i, r := range required {
		denied[i] = make([]string, len(r.verbs))
		for j, verb := range r.verbs {
			group.Go(func() error {
				allowed, err := s.may(ctx, r, verb)
				if !allowed {
					denied[i][j] = verb
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return warning("the cluster would not say what you may do: %v", err).hint("A missing permission will show when it is needed.")
	}
	var missing []string
	for i, r := range required {
		if verbs := slices.DeleteFunc(denied[i], func(verb string) bool { return verb == "" }); len(verbs) > 0 {
			missing = append(missing, r.resource+" ("+strings.Join(verbs, ", ")+")")
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return blocker("you lack permissions on %s", strings.Join(missing, ", ")).
		hint("Ask for these in namespace %s, and cluster-wide for nodes, namespaces and volumes.", s.Manifests.Config.Namespace())
}

func (s Subject) may(ctx context.Context, r permission, verb string) (bool, error) {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	attributes := &authorizationv1.ResourceAttributes{Group: r.group, Resource: resource, Subresource: subresource, Verb: verb}
	if !r.clusterWide {
		attributes.Namespace = s.Manifests.Config.Namespace()
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
	answer, err := s.Cluster.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed, err
}
