package report

// Trace is one object's way from its template to its pods. Its verdict is that of the first broken link.
type Trace struct {
	Object
	NeedsAttention bool `json:"needsAttention"`
	Verdict
	Links []*Link `json:"links"`
	// Unread says what could not be read, and why.
	Unread []string `json:"unread"`
}

// LinkType says what a link is.
type LinkType string

// The types, in the order of an object's way.
const (
	TemplateLink   LinkType = "template"
	PolicyLink     LinkType = "policy"
	SchedulerLink  LinkType = "scheduler"
	MemberLink     LinkType = "member"
	OverrideLink   LinkType = "override"
	DependencyLink LinkType = "dependency"
	WorkLink       LinkType = "work"
	ObjectLink     LinkType = "object"
	PodLink        LinkType = "pod"
	EventLink      LinkType = "event"
)

// Link is one place on the way. Its Cause says what was found there, also if that is fine.
type Link struct {
	Type LinkType `json:"type"`
	Name string   `json:"name"`
	Verdict
	FirstBroken bool    `json:"firstBroken,omitempty"`
	Links       []*Link `json:"links,omitempty"`
}

// Add appends a link below this one, and returns it.
func (l *Link) Add(linkType LinkType, name string, verdict Verdict) *Link {
	l.Links = append(l.Links, &Link{Type: linkType, Name: name, Verdict: verdict})
	return l.Links[len(l.Links)-1]
}

// FirstIn finds the first link in a state that no link below it explains. It returns nil if there is none.
func (l *Link) FirstIn(state State) *Link {
	for _, below := range l.Links {
		if found := below.FirstIn(state); found != nil {
			return found
		}
	}
	if l.State == state {
		return l
	}
	return nil
}
