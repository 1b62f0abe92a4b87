package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	openingLine = `{"time":"2026-01-02T03:04:05Z","type":"run","format":1,"command":"install","steps":[]}` + "\n"
	phaseLine   = `{"time":"2026-01-02T03:04:06Z","type":"phase","name":"pull"}` + "\n"
	resultLine  = `{"time":"2026-01-02T03:04:07Z","type":"result","ok":true}` + "\n"
)

func readAll(r io.Reader) ([]Event, error) { return readWithin(r, MaxRecording) }

func readWithin(r io.Reader, limit int) ([]Event, error) {
	recording, err := openRecording(r, limit)
	if err != nil {
		return nil, err
	}
	events := slices.Collect(recording.All)
	return events, recording.Err()
}

func TestRecordingIsReadAsItIsPlayed(t *testing.T) {
	file := strings.NewReader(openingLine + strings.Repeat(phaseLine, 4*maxLine/len(phaseLine)))
	recording, err := OpenRecording(file)
	if err != nil {
		t.Fatal(err)
	}
	played := 0
	for range recording.All {
		if played += len(phaseLine); int(file.Size())-file.Len() > played+2*maxLine {
			t.Fatalf("%d bytes are read when %d are played", int(file.Size())-file.Len(), played)
		}
	}
	if file.Len() > 0 {
		t.Errorf("%d bytes were never read", file.Len())
	}
}

func TestRecordingCutAnywhereGivesItsWholeLines(t *testing.T) {
	whole := openingLine + phaseLine + resultLine
	for cut := len(openingLine) - 1; cut <= len(whole); cut++ {
		events, err := readAll(strings.NewReader(whole[:cut]))
		if want := strings.Count(whole[:cut], "}"); err != nil || len(events) != want {
			t.Fatalf("cut at %d: got %d events and %v, want %d", cut, len(events), err, want)
		}
	}
}

// The file has a line of each shape from a real install. Never edit it: users keep such files.
func TestRecordingOfFormat1OpensWhole(t *testing.T) {
	saved, err := os.ReadFile("testdata/format-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(bytes.Lines(saved))
	events, err := readAll(bytes.NewReader(saved))
	if err != nil || len(events) != len(lines) {
		t.Fatalf("got %d of %d events: %v", len(events), len(lines), err)
	}
	for i, line := range lines {
		var before, after map[string]json.RawMessage
		written, err := json.Marshal(events[i])
		if err := errors.Join(err, json.Unmarshal(line, &before), json.Unmarshal(written, &after)); err != nil {
			t.Fatal(err)
		}
		for field, value := range before {
			if !bytes.Equal(value, after[field]) {
				t.Errorf("line %d: %s was %s, and is %s", i+1, field, value, after[field])
			}
		}
	}
}

func TestRecordingRefusals(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"empty":         {"", "empty"},
		"YAML":          {"apiVersion: v1\nkind: Config\n", "not a recording"},
		"asciinema":     {`{"version":2,"width":80,"height":24}` + "\n", "not a recording"},
		"binary":        {strings.Repeat("\x00", 2*maxLine), "not a recording"},
		"no opening":    {phaseLine + resultLine, "not a recording"},
		"newer":         {`{"type":"run","format":2,"steps":"changed"}` + "\n", "format 2"},
		"damaged":       {openingLine + "oops\n" + resultLine, "line 2 is damaged"},
		"wrong type":    {openingLine + strings.Replace(phaseLine, `"pull"`, "7", 1), "line 2 is damaged"},
		"overlong line": {openingLine + strings.Repeat("x", 2*maxLine), "line 2 is longer"},
	} {
		if _, err := readAll(strings.NewReader(c.file)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
}

func TestRecordingPastTheLimitIsRefused(t *testing.T) {
	file := openingLine + phaseLine
	if _, err := readWithin(strings.NewReader(file), len(file)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := readWithin(strings.NewReader(file), len(file)-1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestRecordingSkipsLaterEventTypesAndBlankLines(t *testing.T) {
	later := `{"time":"2026-01-02T03:04:06Z","type":"weather"}` + "\r\n\r\n"
	if events, err := readAll(strings.NewReader(openingLine + later + resultLine)); err != nil || len(events) != 2 {
		t.Errorf("got %d events and %v, want 2", len(events), err)
	}
}

func FuzzReadRecording(f *testing.F) {
	f.Add(openingLine + phaseLine + resultLine)
	f.Add(openingLine + resultLine + phaseLine + `{"time":`)
	f.Add(openingLine + "null\n")
	f.Fuzz(func(t *testing.T, file string) {
		events, err := readAll(strings.NewReader(file))
		if err != nil {
			return
		}
		if _, opens := events[0].Body.(Run); !opens {
			t.Fatalf("opens with %#v", events[0].Body)
		}
		for i, e := range events {
			if e.Body == nil || i > 0 && e.Time.Before(events[i-1].Time) {
				t.Fatalf("event %d has no body or goes back in time: %#v", i, e)
			}
		}
	})
}
