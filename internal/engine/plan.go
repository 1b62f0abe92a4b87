package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Plan is what an operation would change. Its text and its JSON are both made from this.
type Plan struct {
	// Summary says in whole sentences what the operation does.
	Summary  string
	Sections []Section
	Findings []fault.Finding
	// NothingToDo is set if there is no need to ask, or to run. Summary then says why.
	NothingToDo bool
	// Outputs are those of the result that are known beforehand.
	Outputs map[string]string
	// Document, if set, is what a dry run gives to other programs, such as manifests.
	Document string
	// Offline says why no cluster could be read. Such a plan is enough for a dry run, and for nothing else.
	Offline error
}

// Section is a list with a title. An empty one is not shown.
type Section struct {
	Title   string
	Layout  Layout
	Changes []event.Change
}

// Layout says how a section becomes text.
type Layout int

// The layouts.
const (
	List Layout = iota
	// Tree has lines that explain themselves, so that a notice needs no title.
	Tree
	// ByKind has one line for the objects of each kind.
	ByKind
)

// Each returns the same change for several objects.
func Each(effect event.Effect, cluster event.Cluster, objects ...string) (changes []event.Change) {
	for _, object := range objects {
		changes = append(changes, event.Change{Effect: effect, Cluster: cluster, Object: object})
	}
	return changes
}

// Remarks returns lines that change nothing.
func Remarks(lines ...string) (remarks []event.Change) {
	for _, line := range lines {
		remarks = append(remarks, event.Change{Detail: line})
	}
	return remarks
}

// Add appends a list.
func (p *Plan) Add(title string, changes ...event.Change) {
	p.Sections = append(p.Sections, Section{Title: title, Changes: changes})
}

// Explain appends a list of remarks.
func (p *Plan) Explain(title string, lines ...string) { p.Add(title, Remarks(lines...)...) }

// Changes lists the lines that have an effect.
func (p Plan) Changes() (changes []event.Change) {
	for _, section := range p.Sections {
		for _, change := range section.Changes {
			if change.Effect != "" {
				change.Indent = ""
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// Join returns the plan that does all of p, and then all of next.
func (p Plan) Join(next Plan) Plan {
	outputs := map[string]string{}
	maps.Copy(outputs, p.Outputs)
	maps.Copy(outputs, next.Outputs)
	return Plan{
		Summary:     strings.TrimSpace(p.Summary + " " + next.Summary),
		Sections:    slices.Concat(p.Sections, next.Sections),
		Findings:    slices.Concat(p.Findings, next.Findings),
		NothingToDo: p.NothingToDo && next.NothingToDo,
		Outputs:     outputs,
		Document:    p.Document + next.Document,
		Offline:     cmp.Or(p.Offline, next.Offline),
	}
}
