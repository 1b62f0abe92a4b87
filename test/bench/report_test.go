//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestSeries(t *testing.T) {
	runs := series{{seconds: 9}, {seconds: 1}, {seconds: 4, code: 1, stderr: "first\nlast\n"}, {seconds: 2}}
	if even, odd, worst := runs.median(), runs[:3].median(), runs.worst(); even != 3 || odd != 4 || worst != 9 {
		t.Errorf("medians are %v and %v, the worst is %v", even, odd, worst)
	}
	if err := runs.succeeded(); err == nil || !strings.HasSuffix(err.Error(), "said: last") {
		t.Errorf("a failed run gave %v", err)
	}
}

func TestVerdicts(t *testing.T) {
	var r report
	r.atLeast("", "%v", 3.9, 4, 5)
	r.atLeast("", "%v", 4, 4, 5)
	r.atLeast("", "%v", 5, 4, 5)
	r.atMost("", "%v", 151, 150, 80)
	r.atMost("", "%v", 150, 150, 80)
	r.atMost("", "%v", 80, 150, 80)
	for i, line := range r.targets {
		if want := []string{"MISSED", "met", "goal met"}[i%3]; !strings.HasSuffix(line, "\t"+want) {
			t.Errorf("%q should be %s", line, want)
		}
	}
}
