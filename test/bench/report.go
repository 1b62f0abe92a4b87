//go:build linux

package main

import (
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"
)

// A report gathers what was measured, and how that stands against the targets.
type report struct {
	rows    []string
	targets []string
	notes   []string
}

func (r *report) row(name, program string, runs series) {
	if len(runs) == 0 {
		return
	}
	failed, memory := runs.failed(), "-"
	if runs.median() > 0.5 { // a shorter run ends before its memory is read often enough
		memory = fmt.Sprintf("%.0f MiB", runs.peakMiB())
	}
	r.rows = append(r.rows, fmt.Sprintf("%s\t%s\t%d\t%d\t%s\t%s\t%d\t%s",
		name, program, len(runs), len(failed), duration(runs.median()), duration(runs.worst()), runs.restarts(), memory))
	if len(failed) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s, %s said: %.300s", name, program, failed[0].complaint()))
	}
}

func (r *report) compare(name string, ours, peer series) {
	r.row(name, "karmada-install", ours)
	r.row(name, "karmadactl", peer)
}

// atLeast judges a figure that should be high. Format prints one number.
func (r *report) atLeast(name, format string, figure, must, goal float64) {
	r.target(name, format, figure, must, goal, figure >= must, figure >= goal)
}

// atMost judges a figure that should be low.
func (r *report) atMost(name, format string, figure, must, goal float64) {
	r.target(name, format, figure, must, goal, figure <= must, figure <= goal)
}

func (r *report) target(name, format string, figure, must, goal float64, mustMet, goalMet bool) {
	verdict := "MISSED"
	if goalMet {
		verdict = "goal met"
	} else if mustMet {
		verdict = "met"
	}
	r.targets = append(r.targets, fmt.Sprintf("%s\t"+format+"\t"+format+"\t"+format+"\t%s", name, figure, must, goal, verdict))
}

func (r *report) print(w io.Writer) {
	fmt.Fprintf(w, "\n%s/%s, %d cores\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	table(w, "CASE\tPROGRAM\tRUNS\tFAILED\tMEDIAN\tWORST\tRESTARTS\tPEAK RSS", r.rows)
	table(w, "TARGET\tMEASURED\tMUST\tGOAL\tVERDICT", r.targets)
	table(w, "FAILED RUNS", r.notes)
}

func table(w io.Writer, heading string, lines []string) {
	if len(lines) == 0 {
		return
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "\n"+heading)
	for _, line := range lines {
		fmt.Fprintln(columns, line)
	}
	columns.Flush()
}

func duration(seconds float64) string {
	if seconds < 1 {
		return fmt.Sprintf("%.0f ms", seconds*1000)
	}
	return fmt.Sprintf("%.1f s", seconds)
}
