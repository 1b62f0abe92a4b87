package member

import (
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
