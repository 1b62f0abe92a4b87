// Package controlplanetest makes installs from data, so that the decisions of an operation can be tested without a cluster.
package controlplanetest

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Keys are those of a new install.
func Keys(t *testing.T) pki.Keys {
	t.Helper()
	keys, err := pki.Keys{}.WithRoots(time.Hour, time.Now())
	if err == nil {
		keys, err = keys.WithLeaves(manifests.Builder{Config: new(config.Default())}.Leaves(), false, time.Hour, time.Now())
	}
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

// Running is a verified install on a host with nodes a, b and c. edit may change its record and the config of the run.
func Running(keys pki.Keys, edit func(stored *state.State, wanted *config.Config)) *controlplane.Installation {
	request := controlplane.Request{Config: config.Default(), Host: &kube.Cluster{Context: "host", REST: &rest.Config{}}}
	request.Stored = &state.State{
		Status: state.Verified, HoldsData: true, Config: request.Config.Lasting(), Verified: state.VersionsOf(&request.Config),
		Facts: manifests.Facts{Domain: config.DefaultDomain, EtcdNodes: []string{"a"}, NodeAddresses: []string{"192.0.2.1"}, History: manifests.History{DataID: "data"}},
	}
	edit(request.Stored, &request.Config)
	survey := &preflight.Host{}
	for _, name := range []string{"a", "b", "c"} {
		survey.Nodes = append(survey.Nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	return controlplane.New("test", request, survey, keys)
}

// WantRefusal fails the test unless the error has a text. An empty text means that there must be no error.
func WantRefusal(t *testing.T, name string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: want the refusal %q, got %v", name, text, err)
	}
}
