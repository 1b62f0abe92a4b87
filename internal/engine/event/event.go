// Package event defines the stream that carries all progress from an operation to its views.
// Fields may be added, never renamed: scripts and saved recordings depend on them.
package event

import "time"

// Format is the version of the stream.
const Format = 1

// Event is one line of the stream.
type Event struct {
	Time time.Time
	Body Body
}

// Body is a Run, Phase, Pull, Step, Notice or Result value.
type Body interface{ typeName() string }

// Sink takes the events of an operation. It is safe for concurrent use and never waits for a view.
type Sink func(Body)

// Run opens every stream.
type Run struct {
	Format  int    `json:"format"`
	Command string `json:"command"`
	// Target names what the command acts on, for headings.
	Target string     `json:"target,omitempty"`
	Phases []string   `json:"phases,omitempty"`
	Steps  []StepInfo `json:"steps"`
}

// StepInfo announces a step. A timeout of zero means no limit.
type StepInfo struct {
	ID             string   `json:"id"`
	Title          string   `json:"title"`
	Needs          []string `json:"needs"`
	TimeoutSeconds float64  `json:"timeoutSeconds"`
	Phase          string   `json:"phase,omitempty"`
}

// Phase marks the start of a phase, which ends the one before.
type Phase struct {
	Name string `json:"name"`
	// Steps, if set, replace those that Run announced for this phase.
	Steps []StepInfo `json:"steps,omitempty"`
}

// The phases of an install. Other commands add names of their own.
const (
	PhaseKind    = "kind" // only with --kind
	PhaseCheck   = "check"
	PhasePull    = "pull"
	PhaseInstall = "install"
	PhaseVerify  = "verify"
)

// PullState says how far one image is on one node.
type PullState string

// The states of a pull.
const (
	PullQueued      PullState = "queued"
	PullDownloading PullState = "downloading"
	PullStalled     PullState = "stalled"
	PullUnpacking   PullState = "unpacking"
	PullCached      PullState = "cached"
	PullDone        PullState = "done"
	PullFailed      PullState = "failed"
)

// Pull is the latest state of one image on one node. Byte counts are measured; a Total of zero means unknown.
type Pull struct {
	Node  string    `json:"node"`
	Image string    `json:"image"`
	Route string    `json:"route"`
	State PullState `json:"state"`
	Bytes int64     `json:"bytes,omitempty"`
	Total int64     `json:"total,omitempty"`
	// NodeBytes and NodeTotal cover all of the node's images, and count a shared layer once.
	NodeBytes int64  `json:"nodeBytes,omitempty"`
	NodeTotal int64  `json:"nodeTotal,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// StepState says how far a step is.
type StepState string

// The states of a step.
const (
	StepWaiting StepState = "waiting"
	StepRunning StepState = "running"
	StepPaused  StepState = "paused"
	StepDone    StepState = "done"
	StepSkipped StepState = "skipped"
	StepFailed  StepState = "failed"
)

// StoppedDetail is the detail of a step that was skipped because the run ended while it ran.
const StoppedDetail = "stopped"

// Step is the latest state of a step. It is sent on change only: a view ticks a running clock itself.
type Step struct {
	ID             string    `json:"id"`
	State          StepState `json:"state"`
	ElapsedSeconds float64   `json:"elapsedSeconds"`
	Ready          int       `json:"ready"`
	Desired        int       `json:"desired"`
	Detail         string    `json:"detail,omitempty"`
	// Hint is set while Detail names a fault that may still resolve itself, and says what to do about it.
	Hint string `json:"hint,omitempty"`
	// TimeoutSeconds replaces the announced timeout once that is extended, by the user or by the step's progress.
	TimeoutSeconds float64 `json:"timeoutSeconds,omitempty"`
	// Overdue is set while a step is past its timeout and continues until Controls decide.
	Overdue *Error `json:"overdue,omitempty"`
	// Replicas is set while a step moves workloads between members.
	Replicas []Replicas `json:"replicas,omitempty"`
}

// Replicas adds up those of the moving workloads on one member: before the move, after it, and ready now.
type Replicas struct {
	Member string `json:"member"`
	From   int    `json:"from"`
	To     int    `json:"to"`
	Ready  int    `json:"ready"`
}

// Level is the severity of a notice.
type Level string

// The levels of a notice.
const (
	LevelInfo    Level = "info"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// Notice is a remark that belongs to no step, such as a preflight finding.
type Notice struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Hint  string `json:"hint,omitempty"`
	// About names a later phase, if the notice says what that would do.
	About string `json:"about,omitempty"`
}

// Result closes every stream.
type Result struct {
	OK             bool    `json:"ok"`
	PullSeconds    float64 `json:"pullSeconds"`
	InstallSeconds float64 `json:"installSeconds"`
	// Changed says whether an install or an upgrade changed anything. Other commands leave it out.
	Changed *bool `json:"changed,omitempty"`
	// Summary is one sentence on what was achieved.
	Summary string `json:"summary,omitempty"`
	// Outputs are the command's products by name, such as "kubeconfig" and "report".
	Outputs map[string]string `json:"outputs"`
	// Changes are those of the plan, after a dry run.
	Changes []Change `json:"changes,omitempty"`
	// Next lists commands to type next.
	Next        []string `json:"next,omitempty"`
	Interrupted bool     `json:"interrupted,omitempty"`
	Error       *Error   `json:"error,omitempty"`
}

// Error explains a failure. Step is a step's ID, or the name of a phase that has no steps.
type Error struct {
	Step  string `json:"step"`
	Cause string `json:"cause"`
	Hint  string `json:"hint"`
}

func (Run) typeName() string    { return "run" }
func (Phase) typeName() string  { return "phase" }
func (Pull) typeName() string   { return "pull" }
func (Step) typeName() string   { return "step" }
func (Notice) typeName() string { return "notice" }
func (Result) typeName() string { return "result" }
