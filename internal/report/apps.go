package report

import (
	"fmt"
	"slices"
	"strings"
)

// State is how an object, or one copy of it, is doing.
type State string

// The states, from the best to the worst.
const (
	// Unused is for what plays no part, such as a member that was not chosen.
	Unused State = "unused"
	OK     State = "ok"
	// Progressing is a change under way, such as a rollout. It is not a fault.
	Progressing State = "progressing"
	// Unknown is never taken for healthy.
	Unknown State = "unknown"
	Problem State = "problem"
)

var bestFirst = []State{Unused, OK, Progressing, Unknown, Problem}

// Compare puts the better state first.
func (s State) Compare(other State) int {
	return slices.Index(bestFirst, s) - slices.Index(bestFirst, other)
}

// NeedsAttention reports whether the state makes a command exit with 1.
func (s State) NeedsAttention() bool { return s == Unknown || s == Problem }

// Reason names a cause for programs. docs/applications.md says what each means.
type Reason string

// The reasons, in the order of an object's way.
const (
	NoTemplate         Reason = "NoTemplate"
	NoPolicy           Reason = "NoPolicy"
	SelectsNothing     Reason = "SelectsNothing"
	UnknownMember      Reason = "UnknownMember"
	Suspended          Reason = "Suspended"
	NoMemberFits       Reason = "NoMemberFits"
	NotAllowed         Reason = "NotAllowed"
	Tainted            Reason = "Tainted"
	MissingAPI         Reason = "MissingAPI"
	SpreadConstraint   Reason = "SpreadConstraint"
	TooFewResources    Reason = "TooFewResources"
	NotScheduled       Reason = "NotScheduled"
	Evicted            Reason = "Evicted"
	MoveUnfinished     Reason = "MoveUnfinished"
	WaitingForKarmada  Reason = "WaitingForKarmada"
	MemberDown         Reason = "MemberDown"
	OverrideFailed     Reason = "OverrideFailed"
	MissingDependency  Reason = "MissingDependency"
	Conflict           Reason = "Conflict"
	NotApplied         Reason = "NotApplied"
	PodsRefused        Reason = "PodsRefused"
	PodUnschedulable   Reason = "PodUnschedulable"
	Pulling            Reason = "Pulling"
	ImagePullFailed    Reason = "ImagePullFailed"
	PodCrashed         Reason = "PodCrashed"
	JobFailed          Reason = "JobFailed"
	NotReady           Reason = "NotReady"
	Orphaned           Reason = "Orphaned"
	PreservedUnmanaged Reason = "PreservedUnmanaged"
)

// Verdict is a state with its cause, in one line, and what to do about it. A command in Fix has a line of its own.
type Verdict struct {
	State  State  `json:"state"`
	Reason Reason `json:"reason,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

// Because returns a verdict with this state, and a formatted cause.
func (s State) Because(reason Reason, format string, args ...any) Verdict {
	return Verdict{State: s, Reason: reason, Cause: fmt.Sprintf(format, args...)}
}

// WithFix returns a copy with a fix.
func (v Verdict) WithFix(fix string) Verdict {
	v.Fix = fix
	return v
}

// Object names an object of any kind.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (o Object) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// IsKarmadas reports whether the kind is one of Karmada's own, such as a policy, which is sent to no member.
func (o Object) IsKarmadas() bool { return strings.Contains(o.APIVersion, ".karmada.io/") }

// Argument names the object as kubectl and trace take it. The group is left out for the kinds that Kubernetes has always had.
func (o Object) Argument() string {
	if group, _, found := strings.Cut(o.APIVersion, "/"); found && strings.Contains(group, ".") {
		return strings.ToLower(o.Kind) + "." + group + "/" + o.Name
	}
	return strings.ToLower(o.Kind) + "/" + o.Name
}

// Apps is the state of a fleet's applications.
type Apps struct {
	NeedsAttention bool `json:"needsAttention"`
	// Findings are all that needs attention.
	Findings []AppFinding `json:"findings"`
	// Workloads are ordered by namespace and name.
	Workloads []Workload `json:"workloads"`
	Members   []Member   `json:"members"`
	// Unread says what could not be read, and why.
	Unread []string `json:"unread"`
}

// AppFinding is about a member, a template, a policy, or a copy that is left on a member.
type AppFinding struct {
	Object
	// Member is where the cause is, if that is one member.
	Member string `json:"member,omitempty"`
	Verdict
	// Command has the arguments of the command that fixes it, if the home screen can run that command.
	Command []string `json:"-"`
}

// Workload is a template with its copies. Its verdict is the worst of its own and theirs.
type Workload struct {
	Object
	Policy string `json:"policy,omitempty"`
	Verdict
	Copies []Copy `json:"copies"`
}

// Copy is an object on one member. Assigned is nil for a kind without replicas, and Ready also while it is not known.
type Copy struct {
	Member   string `json:"member"`
	Ready    *int32 `json:"ready,omitempty"`
	Assigned *int32 `json:"assigned,omitempty"`
	Verdict
}

// Figure is the ready replicas over the assigned ones, or empty if the kind has none.
func (c Copy) Figure() string {
	switch {
	case c.Assigned == nil:
		return ""
	case c.Ready == nil:
		return fmt.Sprintf("?/%d", *c.Assigned)
	}
	return fmt.Sprintf("%d/%d", *c.Ready, *c.Assigned)
}

// Summary counts workloads by their state, and the findings.
type Summary struct {
	Workloads   int `json:"workloads"`
	Progressing int `json:"progressing"`
	Unknown     int `json:"unknown"`
	// Findings leaves out those that say that a member is down.
	Findings int `json:"findings"`
}

// Summary counts them.
func (a *Apps) Summary() (s Summary) {
	s.Workloads = len(a.Workloads)
	for _, w := range a.Workloads {
		switch w.State {
		case Progressing:
			s.Progressing++
		case Unknown:
			s.Unknown++
		}
	}
	for _, f := range a.Findings {
		if f.Reason != MemberDown {
			s.Findings++
		}
	}
	return s
}
