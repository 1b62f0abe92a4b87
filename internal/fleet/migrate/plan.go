// Package migrate hands a member's live object, with what it depends on, over to Karmada without disturbing it.
//
// MakePlan only reads. A Promotion then stages every template under a label that hides it from all policies,
// creates policies of its own, and commits by swapping that label for those policies' claim.
// Until the commit nothing reaches any member, so reverting is a matter of deleting what was staged.
package migrate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/engine/event"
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

// role is an item's part in the promotion. Items are staged and committed in this order.
type role int

const (
	foundation role = iota // a Namespace or a CRD
	dependency
	workload
)

// action is what a promotion does with an item.
type action int

const (
	create   action = iota
	resume          // an earlier run staged it and was cut off
	adopt           // it is in the control plane under no policy, and goes under ours
	promoted        // an earlier run committed it
	skip
)

// item is one object of a plan.
type item struct {
	Ref
	role     role
	action   action
	reason   string
	children []*item

	resource schema.GroupVersionResource
	live     *unstructured.Unstructured // on the member; nil if it is missing there
	existing *unstructured.Unstructured // in the control plane when the plan was made
	template *unstructured.Unstructured // what the control plane is to hold
	policy   *policy
	// attached says that Karmada will send it along with the workload, under a policy that is not ours.
	attached bool
}

func (i *item) staged() bool { return i.action == create || i.action == resume }
func (i *item) taken() bool  { return i.staged() || i.action == adopt }

// Severity is the weight of a finding.
type Severity int

// The severities. A conflict stops the plan unless the user accepts it; a blocker always does.
const (
	Note Severity = iota
	Warning
	Conflict
	Blocker
)

func (s Severity) String() string { return [...]string{"note", "warning", "conflict", "error"}[s] }

// Finding is something that the user should know before going on.
type Finding struct {
	Severity   Severity
	Text, Hint string
}

// Notice is the finding as an event.
func (f Finding) Notice() event.Notice {
	levels := [...]event.Level{Note: event.LevelInfo, Warning: event.LevelWarning, Conflict: event.LevelWarning, Blocker: event.LevelError}
	return event.Notice{Level: levels[f.Severity], Text: f.Text, Hint: f.Hint}
}

// Plan is everything that a promotion would do.
type Plan struct {
	Findings []Finding

	request  Request
	clusters clusters
	hooks    *interpreter
	root     *item
	items    []*item
	policies []*policy
}

// Workload is the object that the user named.
func (p *Plan) Workload() Ref { return p.root.Ref }

// AlwaysPreserved reports whether the workload is one that is never deleted on the member.
func (p *Plan) AlwaysPreserved() bool { return isFoundation(p.root.GroupKind) }

// Policy names the workload's policy, or is empty if none is made.
func (p *Plan) Policy() string {
	if p.root.policy == nil {
		return ""
	}
	return p.root.policy.String()
}

// Size counts the objects that are under this promotion's policies once it is done.
func (p *Plan) Size() int {
	return len(p.where(func(i *item) bool { return i.action != skip }))
}

// Texts returns the findings of one severity.
func (p *Plan) Texts(severity Severity) []string {
	var texts []string
	for _, finding := range p.Findings {
		if finding.Severity == severity {
			texts = append(texts, finding.Text)
		}
	}
	return texts
}

// Refusal says why the plan must not be carried out, or is nil.
func (p *Plan) Refusal() error {
	for _, severity := range []Severity{Blocker, Conflict} {
		for _, finding := range p.Findings {
			accepted := severity == Conflict && (p.request.Overwrite || slices.Contains(p.request.Accepted, finding.Text))
			if finding.Severity == severity && !accepted {
				return fault.Refusef("%s", finding.Text).Hintf("%s", finding.Hint)
			}
		}
	}
	return nil
}

func (p *Plan) report(severity Severity, hint, format string, args ...any) {
	finding := Finding{Severity: severity, Text: fmt.Sprintf(format, args...), Hint: hint}
	if !slices.Contains(p.Findings, finding) {
		p.Findings = append(p.Findings, finding)
	}
}

func (p *Plan) where(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(p.items), func(i *item) bool { return !keep(i) })
}
