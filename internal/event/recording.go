package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// The limits of a recording, in bytes.
const (
	MaxRecording = 256 << 20
	maxLine      = 1 << 20
)

// ErrTooLarge refuses a recording of more than MaxRecording bytes.
var ErrTooLarge = fmt.Errorf("it is larger than the %d MiB that can be replayed", MaxRecording>>20)

var errForeign = errors.New("it is not a recording: its first line is not a run event")

// ReadRecording reads a saved stream. The first event is a Run, every event has a body, and time never goes back.
// A recording that was cut short, even within a line, gives the events before the cut.
func ReadRecording(r io.Reader) ([]Event, error) { return readRecording(r, MaxRecording) }

func readRecording(r io.Reader, limit int) ([]Event, error) {
	var events []Event
	lines := bufio.NewReaderSize(r, maxLine)
	for number, size := 1, 0; ; number++ {
		line, err := lines.ReadSlice('\n')
		last := errors.Is(err, io.EOF)
		switch size += len(line); {
		case size > limit:
			return nil, ErrTooLarge
		case errors.Is(err, bufio.ErrBufferFull) && len(events) == 0:
			return nil, errForeign
		case errors.Is(err, bufio.ErrBufferFull):
			return nil, fmt.Errorf("line %d is longer than %d MiB", number, maxLine>>20)
		case err != nil && !last:
			return nil, err
		case last && size == 0:
			return nil, errors.New("it is empty")
		case last && len(events) > 0 && !json.Valid(line):
			return events, nil
		}
		if events, err = appendLine(events, number, line); err != nil || last {
			return events, err
		}
	}
}

func appendLine(events []Event, number int, line []byte) ([]Event, error) {
	if len(events) == 0 {
		if err := checkOpening(line); err != nil {
			return nil, err
		}
	}
	if len(bytes.TrimSpace(line)) == 0 {
		return events, nil
	}
	var e Event
	if err := e.UnmarshalJSON(line); err != nil {
		return nil, fmt.Errorf("line %d is damaged: %w", number, err)
	}
	if _, opens := e.Body.(Run); !opens && len(events) == 0 {
		return nil, errForeign
	}
	if e.Body == nil {
		return events, nil
	}
	if n := len(events); n > 0 && e.Time.Before(events[n-1].Time) {
		e.Time = events[n-1].Time
	}
	return append(events, e), nil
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
