package graph

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseNames(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "[]",
		"deploy web":                "[{deploy  web}]",
		"deploy web api web":        "[{deploy  web} {deploy  api}]",
		"deploy deploy":             "[{deploy  deploy}]",
		"deploy/web svc/web":        "[{deploy  web} {svc  web}]",
		"clusterrole/system:reader": "[{clusterrole  system:reader}]",
		"deploy":                    "", "deploy/": "", "/web": "", "deploy/web api": "", "deploy web svc/api": "", "deploy/web/api": "",
	} {
		parsed, err := ParseNames(strings.Fields(line))
		if got := fmt.Sprint(parsed); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gives %s and %v", line, got, err)
		}
	}
}
