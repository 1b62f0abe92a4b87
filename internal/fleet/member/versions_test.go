package member

import (
	"strings"
	"testing"
)

func TestAgentsThatDoNotRenewAreNamed(t *testing.T) {
	for tag, want := range map[string]bool{
		"v1.15.0": true, "v1.15.6": true, "v1.15.7": false, "v1.16.3": true, "v1.16.4": false,
		"v1.17.0": true, "v1.17.1": false, "v1.18.0": false, "latest": false,
	} {
		if warned := len(renewalWarnings("east", "docker.io/karmada/karmada-agent:"+tag)) > 0; warned != want {
			t.Errorf("%s: warned is %t", tag, warned)
		}
	}
}

func TestAnAgentKeepsItsOwnRepository(t *testing.T) {
	const before, wanted = "docker.io/karmada/karmada-agent:v1.18.2", "new.example/karmada-agent:v1.19.2"
	for running, want := range map[string]string{
		before:                            wanted,
		"edge.example:5000/agent:v1.18.0": "edge.example:5000/agent:v1.19.2",
		"edge.example:5000/agent":         "",
		"edge.example/agent:v1.18.2@sha256:" + strings.Repeat("0", 64): "",
	} {
		if got, err := nextImage(running, before, wanted); got != want || (err != nil) != (want == "") {
			t.Errorf("%s becomes %q: %v", running, got, err)
		}
	}
}
