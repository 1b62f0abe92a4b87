//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// A sample is one run of one program, from exec to exit.
type sample struct {
	seconds  float64
	code     int
	peakMiB  float64
	restarts int
	events   []event.Event
	stderr   string
}

func measure(cmd *exec.Cmd) (sample, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	ended, peak := make(chan struct{}), make(chan float64)
	go func() { peak <- watchMemory(cmd.Process.Pid, ended) }()
	_ = cmd.Wait() // a failure is a result too
	s := sample{seconds: time.Since(began).Seconds(), code: cmd.ProcessState.ExitCode(), stderr: stderr.String()}
	close(ended)
	s.peakMiB = <-peak
	for line := range bytes.Lines(stdout.Bytes()) {
		var e event.Event
		if json.Unmarshal(line, &e) == nil && e.Body != nil {
			s.events = append(s.events, e)
		}
	}
	return s, nil
}

// watchMemory follows the kernel's high-water mark of a process's resident memory.
// The figure from wait4 would not do: it starts at the size of the parent.
func watchMemory(pid int, ended <-chan struct{}) (peakMiB float64) {
	ticks := time.NewTicker(20 * time.Millisecond)
	defer ticks.Stop()
	for {
		select {
		case <-ended:
			return peakMiB
		case <-ticks.C:
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, field, _ := strings.Cut(string(status), "VmHWM:")
		var kiB float64
		if _, err := fmt.Sscan(field, &kiB); err == nil {
			peakMiB = max(peakMiB, kiB/1024)
		}
	}
}

// result is the installer's last event, or the zero value.
func (s sample) result() (result event.Result) {
	if len(s.events) > 0 {
		result, _ = s.events[len(s.events)-1].Body.(event.Result)
	}
	return result
}

// complaint is the cause that the installer gave, or else the last line on stderr.
func (s sample) complaint() string {
	if failure := s.result().Error; failure != nil {
		return failure.Cause
	}
	text := strings.TrimSpace(s.stderr)
	return text[strings.LastIndex(text, "\n")+1:]
}

// pulledBytes adds up each node's final total.
func (s sample) pulledBytes() (bytes int64) {
	totals := map[string]int64{}
	for _, e := range s.events {
		if pull, ok := e.Body.(event.Pull); ok {
			totals[pull.Node] = max(totals[pull.Node], pull.NodeBytes)
		}
	}
	for _, total := range totals {
		bytes += total
	}
	return bytes
}

// A series is the runs of one program in one case.
type series []sample

// add takes the results of a measurement, and passes its error on.
func (s *series) add(run sample, err error) error {
	if err == nil {
		*s = append(*s, run)
	}
	return err
}

func (s series) values(of func(sample) float64) []float64 {
	var values []float64
	for _, run := range s {
		values = append(values, of(run))
	}
	return values
}

func seconds(s sample) float64 { return s.seconds }

func (s series) median() float64 { return median(s.values(seconds)) }
func (s series) worst() float64  { return slices.Max(s.values(seconds)) }

func (s series) peakMiB() float64 {
	return slices.Max(s.values(func(run sample) float64 { return run.peakMiB }))
}

func (s series) restarts() (total int) {
	for _, run := range s {
		total += run.restarts
	}
	return total
}

func (s series) failed() series {
	return slices.DeleteFunc(slices.Clone(s), func(run sample) bool { return run.code == 0 })
}

// succeeded is an error unless every run did: a failed run's time compares with nothing.
func (s series) succeeded() error {
	if failed := s.failed(); len(failed) > 0 {
		return fmt.Errorf("%d of %d runs failed; the first said: %s", len(failed), len(s), failed[0].complaint())
	}
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
