package event

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"
)

// Scripts and saved recordings depend on these very names.
func TestEventsKeepTheirFieldNamesAndSurviveARoundTrip(t *testing.T) {
	failure := &Error{Step: "etcd", Cause: "c", Hint: "h"}
	for want, body := range map[string]Body{
		`"run","format":1,"command":"install","target":"t","phases":["check"],"steps":[{"id":"a","title":"A","needs":["b"],"timeoutSeconds":120,"phase":"install"}]`: Run{
			Format: 1, Command: "install", Target: "t", Phases: []string{PhaseCheck},
			Steps: []StepInfo{{ID: "a", Title: "A", Needs: []string{"b"}, TimeoutSeconds: 120, Phase: PhaseInstall}},
		},
		`"phase","name":"pull"`: Phase{Name: PhasePull},
		`"pull","node":"n","image":"i","route":"cri","state":"downloading","bytes":1,"total":2,"nodeBytes":3,"nodeTotal":4,"detail":"d"`: Pull{
			Node: "n", Image: "i", Route: "cri", State: PullDownloading, Bytes: 1, Total: 2, NodeBytes: 3, NodeTotal: 4, Detail: "d",
		},
		`"pull","node":"n","image":"i","route":"kubelet","state":"queued"`: Pull{Node: "n", Image: "i", Route: "kubelet", State: PullQueued},
		`"step","id":"a","state":"paused","elapsedSeconds":1.5,"ready":1,"desired":3,"detail":"d","hint":"h","timeoutSeconds":240,"overdue":{"step":"etcd","cause":"c","hint":"h"}`: Step{
			ID: "a", State: StepPaused, ElapsedSeconds: 1.5, Ready: 1, Desired: 3, Detail: "d", Hint: "h", TimeoutSeconds: 240, Overdue: failure,
		},
		`"step","id":"a","state":"waiting","elapsedSeconds":0,"ready":0,"desired":0`: Step{ID: "a", State: StepWaiting},
		`"notice","level":"warning","text":"two\nlines","hint":"h"`:                  Notice{Level: LevelWarning, Text: "two\nlines", Hint: "h"},
		`"result","ok":false,"pullSeconds":1,"installSeconds":2,"summary":"s","outputs":{"report":"r"},"next":["n"],"interrupted":true,"error":{"step":"etcd","cause":"c","hint":"h"}`: Result{
			PullSeconds: 1, InstallSeconds: 2, Summary: "s", Outputs: map[string]string{"report": "r"}, Next: []string{"n"}, Interrupted: true, Error: failure,
		},
	} {
		sent := Event{Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Body: body}
		line, err := json.Marshal(sent)
		if want = `{"time":"2026-01-02T03:04:05Z","type":` + want + "}"; err != nil || string(line) != want {
			t.Errorf("got  %s, %v\nwant %s", line, err, want)
		}
		var received Event
		if err := json.Unmarshal(line, &received); err != nil || !reflect.DeepEqual(received, sent) {
			t.Errorf("%+v came back as %+v, %v", sent, received, err)
		}
	}
}

func TestSlowReaderMissesOnlyByteCounts(t *testing.T) {
	stream := NewStream()
	superseded := Pull{Image: "i", State: PullDownloading, Bytes: 1}
	want := []Body{Pull{Image: "i", State: PullDownloading, Bytes: 2}, Pull{Image: "i", State: PullDone}, Step{ID: "a"}, Step{ID: "a"}, Result{OK: true}}
	for _, body := range slices.Concat([]Body{superseded}, want, []Body{Notice{Text: "after the end"}}) {
		stream.Emit(body)
	}
	var got []Body
	for e := range stream.All() {
		got = append(got, e.Body)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
