package apps

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// recheckAfter is how long an answer about something in trouble is used again.
const recheckAfter = 10 * time.Second

// memory keeps answers, so that requests do not grow with the time spent watching.
type memory[K comparable, V any] struct {
	mu            sync.Mutex
	last, current map[K]answer[V]
}

type answer[V any] struct {
	value V
	// version is that of the objects that the answer is about.
	version string
	expires time.Time
}

// get asks only if the version has changed or the answer has expired. ask says for how long its answer holds.
func (m *memory[K, V]) get(key K, version string, ask func() (V, time.Duration)) V {
	known, found := m.last[key]
	if !found || known.version != version || time.Now().After(known.expires) {
		value, holds := ask()
		known = answer[V]{value, version, time.Now().Add(holds)}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current[key] = known
	return known.value
}

// nextRound drops the answers that the last round did not need.
func (m *memory[K, V]) nextRound() { m.last, m.current = m.current, map[K]answer[V]{} }

// unread collects what could not be read, by the sentence that says why.
type unread struct {
	mu    sync.Mutex
	names map[string]sets.Set[string]
}

// The sentences, in which NAMES stands for what was not read.
const (
	mayNotList  = "You may not list NAMES."
	mayNotRead  = "You may not read NAMES."
	mayNotEnter = "Your role does not cover these namespaces: NAMES."
)

func (u *unread) note(sentence string, names ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.names == nil {
		u.names = map[string]sets.Set[string]{}
	}
	u.names[sentence] = u.names[sentence].Union(sets.New(names...))
}

func (u *unread) drop(sentence, name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.names[sentence].Delete(name)
}

func (u *unread) sentences() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	all := []string{}
	for _, sentence := range slices.Sorted(maps.Keys(u.names)) {
		if names := u.names[sentence]; len(names) > 0 {
			all = append(all, strings.Replace(sentence, "NAMES", fault.FirstFew(sets.List(names)), 1))
		}
	}
	return all
}
