// Package migrate has Karmada take over a member's live object, with its dependencies, without changing or restarting it.
//
// MakePlan only reads. A Promotion then stages every template under a label that hides it from all policies,
// creates policies of its own, and commits by swapping that label for those policies' claim.
// Until the commit nothing reaches any member, so reverting is a matter of deleting what was staged.
package migrate

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Request is what the user asked for.
type Request struct {
	// Kind is anything kubectl accepts, such as deploy or deployments.apps.
	Kind, Namespace, Name string
	Member                string
	// Direct is the member's own connection. If nil, Karmada's cluster proxy is used.
	Direct       *kube.Cluster
	Dependencies bool
	// Preserve keeps the workload on the member when it is deleted in the control plane.
	Preserve bool
	// NoPolicy leaves it to the user to write the policies.
	NoPolicy   bool
	PolicyName string
	// Overwrite accepts every conflict. Accepted lists the texts of single ones that the user has seen.
	Overwrite bool
	Accepted  []string
}

// Validate refuses names that no cluster could accept.
func (r Request) Validate() error {
	switch {
	case r.Namespace != "" && len(validation.IsDNS1123Label(r.Namespace)) > 0:
		return fault.Usagef("--namespace: %q is not a valid namespace name", r.Namespace)
	case r.PolicyName != "" && len(validation.IsDNS1123Subdomain(r.PolicyName)) > 0:
		return fault.Usagef("--policy-name: %q is not a valid object name", r.PolicyName)
	}
	return nil
}

// Ref identifies an object, whatever its API version.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

func refOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func (r Ref) String() string {
	text := r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// Role is an object's part in the promotion.
type Role int

// The roles, in the order in which objects are staged and committed.
const (
	Prerequisite Role = iota // a Namespace or a CRD
	Dependency
	Workload // the object that the user named
)

// action is what a promotion does with an item.
type action int

const (
	create   action = iota
	resume          // an earlier run staged it and was interrupted
	adopt           // it is in the control plane under no policy, and goes under the new one
	promoted        // an earlier run committed it
	skip
)

// item is one object of a plan.
type item struct {
	Ref
	role     Role
	action   action
	reason   string
	children []*item

	resource schema.GroupVersionResource
	live     *unstructured.Unstructured // on the member; nil if it is missing there
	existing *unstructured.Unstructured // in the control plane when the plan was made
	template *unstructured.Unstructured // what the control plane is to hold
	policy   *policy
	// attached says that Karmada will send it along with the workload, under a policy that this promotion did not create.
	attached bool
}

func (i *item) staged() bool { return i.action == create || i.action == resume }
func (i *item) taken() bool  { return i.staged() || i.action == adopt }

// Plan is everything that a promotion would do.
type Plan struct {
	Findings []fault.Finding

	request  Request
	clusters clusters
	hooks    *interpreter
	root     *item
	items    []*item
	policies []*policy
}

// Workload is the object that the user named.
func (p *Plan) Workload() Ref { return p.root.Ref }

// CanDelete reports whether the workload's policy may be set to delete it on the member.
func (p *Plan) CanDelete() bool { return !p.request.NoPolicy && !isPrerequisite(p.root.GroupKind) }

// Conflicts returns the causes of the findings that the user may accept, for Request.Accepted.
func (p *Plan) Conflicts() []string {
	var causes []string
	for _, finding := range p.Findings {
		if finding.Severity == fault.Conflict {
			causes = append(causes, finding.Cause)
		}
	}
	return causes
}

// Blocked reports whether the plan is refused whatever the user accepts.
func (p *Plan) Blocked() bool {
	return slices.ContainsFunc(p.Findings, func(finding fault.Finding) bool { return finding.Severity == fault.Fatal })
}

// Refusal says why the plan must not be applied, or is nil.
func (p *Plan) Refusal() error {
	for _, severity := range []fault.Severity{fault.Fatal, fault.Conflict} {
		for _, finding := range p.Findings {
			accepted := severity == fault.Conflict && (p.request.Overwrite || slices.Contains(p.request.Accepted, finding.Cause))
			if finding.Severity == severity && !accepted {
				return fault.Refusef("%s", finding.Cause).Hintf("%s", finding.Hint)
			}
		}
	}
	return nil
}

func (p *Plan) report(severity fault.Severity, hint, format string, args ...any) {
	finding := severity.Findingf(format, args...).WithHint(hint)
	if !slices.Contains(p.Findings, finding) {
		p.Findings = append(p.Findings, finding)
	}
}

func (p *Plan) where(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(p.items), func(i *item) bool { return !keep(i) })
}
