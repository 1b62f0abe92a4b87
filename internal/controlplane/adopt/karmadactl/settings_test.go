package karmadactl

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
)

// stockWorkloads has only as much of karmadactl's as a test needs. The cluster tests read the real ones.
func stockWorkloads(edit func(name config.Name, pod *corev1.PodSpec)) map[config.Name]workload {
	c, workloads := config.Default(), map[config.Name]workload{}
	c.KarmadaVersion, c.Images.PrivateRegistry.Registry = "v1.16.3", "registry.example.com:5000/mirror"
	for _, name := range c.Enabled() {
		pod := corev1.PodSpec{Containers: []corev1.Container{{Image: c.Image(name), Command: []string{string(name), "--v=2"}}}}
		if name == config.NameAPIServer {
			pod.Containers[0].Args = []string{"--etcd-servers=https://etcd-0.etcd.karmada-system.svc.cluster.local:2379"}
		}
		edit(name, &pod)
		workloads[name] = workload{1, corev1.PodTemplateSpec{Spec: pod}}
	}
	return workloads
}

func readEdited(edited config.Name, edit func(*corev1.PodSpec)) *Install {
	in := &Install{Record: state.State{Config: config.Default()}}
	in.readSettings(stockWorkloads(func(name config.Name, pod *corev1.PodSpec) {
		if name == edited {
			edit(pod)
		}
	}))
	return in
}

func TestWhatTheUserAddedBecomesASetting(t *testing.T) {
	in := readEdited(config.NameAPIServer, func(pod *corev1.PodSpec) {
		container := &pod.Containers[0]
		container.Args = append(container.Args, "--service-account-issuer=https://kubernetes.default.svc.example.org", "--audit-policy-file=/audit/policy.yaml",
			"--audit-log-path=-", "--client-ca-file=/etc/karmada/pki/ca.crt", "--kubelet-client-key=/etc/karmada/pki/karmada.key")
		container.VolumeMounts = []corev1.VolumeMount{{Name: "k8s-certs"}, {Name: "audit", MountPath: "/audit"}}
		pod.Volumes = []corev1.Volume{{Name: "k8s-certs"}, {Name: "audit"}}
	})
	c := &in.Record.Config
	api := c.Components.APIServer
	const args = "[--service-account-issuer=https://kubernetes.default.svc.example.org --audit-policy-file=/audit/policy.yaml --audit-log-path=-]"
	if fmt.Sprint(api.ExtraArgs) != args || len(api.ExtraVolumes) != 1 || len(api.ExtraVolumeMounts) != 1 || len(in.obstacles) > 0 {
		t.Errorf("got %+v, %v", api, in.obstacles)
	}
	if len(in.Findings) != 1 || !strings.Contains(in.Findings[0].Cause, "--kubelet-client-key") {
		t.Errorf("the argument that is lost is not named: %v", in.Findings)
	}
	c.MoveTo("v1.17.0")
	if got := c.Image(config.NameAgent); got != "registry.example.com:5000/mirror/karmada-agent:v1.17.0" || c.Etcd.IsExternal() {
		t.Errorf("a later agent comes from %s", got)
	}
}

func TestWhatCannotBeCarriedIsNamed(t *testing.T) {
	for _, test := range []struct {
		name config.Name
		edit func(*corev1.PodSpec)
		want string
	}{
		{config.NameControllerManager, func(pod *corev1.PodSpec) { pod.Containers[0].Image = "karmada/controller:latest" }, "does not say which release"},
		{config.NameControllerManager, func(pod *corev1.PodSpec) { pod.Containers[0].Image = "karmada/controller:v1.14.9" }, "the oldest that can be adopted is v1.15"},
		{config.NameScheduler, func(pod *corev1.PodSpec) { pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy"}) }, "karmada-scheduler has the added container proxy"},
		{config.NameWebhook, func(pod *corev1.PodSpec) { pod.HostNetwork = true }, "karmada-webhook sets hostNetwork"},
		{config.NameWebhook, func(pod *corev1.PodSpec) { pod.Containers[0].Args = []string{"--v", "4"} }, "write it as --name=value"},
		{config.NameEtcd, func(pod *corev1.PodSpec) { pod.Containers[0].Args = []string{"--data-dir=/var/lib/karmada-etcd/sub"} }, "its data may not be where"},
	} {
		if got := readEdited(test.name, test.edit).obstacles; len(got) != 1 || !strings.Contains(got[0], test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
