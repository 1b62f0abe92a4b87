package preflight

import (
	"context"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type right struct {
	group, resource string
	verbs           []string
	clusterWide     bool
}

var (
	observe = []string{"list", "watch"}
	manage  = []string{"get", "list", "watch", "create", "patch", "delete"}
)

func (s Subject) rights() []right {
	rights := []right{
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
		rights = append(rights, right{"", "namespaces", []string{"create"}, true})
	}
	if s.Plan.EtcdOnHostPath() && s.Plan.EtcdUsesClaims() {
		rights = append(rights, right{"", "persistentvolumes", manage, true})
	}
	return rights
}

func (s Subject) permissions(ctx context.Context) []Finding {
	if s.may(ctx, right{group: "*", resource: "*", clusterWide: true}, "*") {
		return nil
	}
	rights := s.rights()
	missing := make([]string, len(rights))
	var group sync.WaitGroup
	for i, r := range rights {
		group.Go(func() {
			denied := slices.DeleteFunc(slices.Clone(r.verbs), func(verb string) bool { return s.may(ctx, r, verb) })
			if len(denied) > 0 {
				missing[i] = r.resource + " (" + strings.Join(denied, ", ") + ")"
			}
		})
	}
	group.Wait()
	if missing = slices.DeleteFunc(missing, func(m string) bool { return m == "" }); len(missing) == 0 {
		return nil
	}
	return blocker("your login lacks permissions on %s", strings.Join(missing, ", ")).
		remedy("Ask for these in namespace %s, and cluster-wide for nodes, namespaces and volumes.", s.Plan.Config.Namespace())
}

func (s Subject) may(ctx context.Context, r right, verb string) bool {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	attributes := &authorizationv1.ResourceAttributes{Group: r.group, Resource: resource, Subresource: subresource, Verb: verb}
	if !r.clusterWide {
		attributes.Namespace = s.Plan.Config.Namespace()
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
	answer, err := s.Cluster.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed
}
