package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// The limits of a recording, in bytes.
const (
	MaxRecording = 256 << 20
	maxLine      = 1 << 20
)

// ErrTooLarge refuses a recording of more than MaxRecording bytes.
var ErrTooLarge = fmt.Errorf("it is larger than the %d MiB that can be replayed", MaxRecording>>20)

var errForeign = errors.New("it is not a recording: its first line is not a run event")

// Recording reads a saved stream, one event at a time. The first event is a Run, every event has a body, and time never goes back.
// A recording that was cut short, even within a line, gives the events before the cut.
type Recording struct {
	lines             *bufio.Reader
	limit, size, read int
	// next is the event that All gives next. It has no body at the end.
	next Event
	err  error
}

// OpenRecording reads as far as the first event.
func OpenRecording(r io.Reader) (*Recording, error) { return openRecording(r, MaxRecording) }

func openRecording(r io.Reader, limit int) (*Recording, error) {
	recording := &Recording{lines: bufio.NewReaderSize(r, maxLine), limit: limit}
	recording.next, recording.err = recording.readEvent()
	return recording, recording.err
}

// Began is the time of the first event. It must be called before All.
func (r *Recording) Began() time.Time { return r.next.Time }

// All gives the events, up to the end or to the first line that cannot be read.
func (r *Recording) All(yield func(Event) bool) {
	for r.next.Body != nil && yield(r.next) {
		previous := r.next.Time
		r.next, r.err = r.readEvent()
		if r.next.Time.Before(previous) {
			r.next.Time = previous
		}
	}
}

// Err says why All stopped before the end.
func (r *Recording) Err() error { return r.err }

func (r *Recording) readEvent() (Event, error) {
	for {
		line, err := r.lines.ReadSlice('\n')
		r.size, r.read = r.size+len(line), r.read+1
		first, last := r.read == 1, errors.Is(err, io.EOF)
		switch {
		case r.size > r.limit:
			return Event{}, ErrTooLarge
		case errors.Is(err, bufio.ErrBufferFull) && first:
			return Event{}, errForeign
		case errors.Is(err, bufio.ErrBufferFull):
			return Event{}, fmt.Errorf("line %d is longer than %d MiB", r.read, maxLine>>20)
		case err != nil && !last:
			return Event{}, err
		case last && r.size == 0:
			return Event{}, errors.New("it is empty")
		case first:
			if err := checkOpening(line); err != nil {
				return Event{}, err
			}
		case last && !json.Valid(line):
			return Event{}, nil
		case len(bytes.TrimSpace(line)) == 0:
			continue
		}
		var e Event
		if err := e.UnmarshalJSON(line); err != nil {
			return Event{}, fmt.Errorf("line %d is damaged: %w", r.read, err)
		}
		if _, opens := e.Body.(Run); first && !opens {
			return Event{}, errForeign
		}
		if e.Body != nil { // an event with no body has a type that a later release added
			return e, nil
		}
	}
}

// checkOpening reads the format alone, because a newer one may have changed everything else.
func checkOpening(line []byte) error {
	var opening struct {
		Type   string `json:"type"`
		Format int    `json:"format"`
	}
	if json.Unmarshal(line, &opening) != nil || opening.Type != (Run{}).typeName() || opening.Format < 1 {
		return errForeign
	}
	if opening.Format > Format {
		return fmt.Errorf("it is in format %d and this release reads up to format %d, so it needs a newer karmada-install", opening.Format, Format)
	}
	return nil
}
