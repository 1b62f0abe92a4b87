package preflight

import (
	"context"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func (s Subject) patches(context.Context) []fault.Finding {
	if err := s.Manifests.CheckPatches(); err != nil {
		return blocker("%v", err).hint("install --dry-run without that patch prints the objects.")
	}
	return nil
}

// files leaves out the arguments that a verified install has: their files are in its images.
func (s Subject) files(context.Context) (findings []fault.Finding) {
	for _, name := range s.Manifests.Config.Enabled() {
		for _, arg := range s.Manifests.MissingFiles(name) {
			if s.Stored != nil && s.Stored.Status == state.Verified && slices.Contains(s.Stored.Config.Component(name).ExtraArgs, arg) {
				continue
			}
			hint := "Mount it with extraVolumes and extraVolumeMounts."
			if key, ok := map[string]string{"audit-policy-file": "audit.policyFile", "oidc-ca-file": "oidc.caFile",
				"encryption-provider-config": "encryptSecrets"}[arg.Name]; ok && name == config.NameAPIServer {
				hint = "Use components.karmadaAPIServer." + key + " in the config file instead."
			}
			findings = append(findings, blocker("%s gets %s, and none of its volumes holds that file",
				name, arg).hint("%s If the image has it, pass --ignore-checks files.", hint)...)
		}
	}
	return findings
}

// probes finds the extra arguments with which a component runs, but never becomes ready.
func (s Subject) probes(context.Context) (findings []fault.Finding) {
	for _, name := range s.Manifests.Config.Enabled() {
		probe := s.Manifests.Pod(name).Spec.Containers[0].ReadinessProbe
		if probe == nil || probe.HTTPGet == nil { // a patch has replaced it
			continue
		}
		for _, arg := range s.Manifests.Config.Component(name).ExtraArgs {
			if why := whyProbeFails(probe.HTTPGet, arg); why != "" {
				findings = append(findings, blocker("%s gets %s, and would never become ready: %s", name, arg, why).
					hint(`Take it out of %s.extraArgs. To drop all of those, pass --%s-extra-args="".`, name.Key(), name.FlagPrefix())...)
			}
		}
	}
	return findings
}

func whyProbeFails(probe *corev1.HTTPGetAction, arg config.Arg) string {
	var host, port string
	switch secure := probe.Scheme == corev1.URISchemeHTTPS; {
	case secure && arg.Name == "anonymous-auth":
		if allowed, err := strconv.ParseBool(arg.Value); err == nil && !allowed && len(probe.HTTPHeaders) == 0 {
			return "the kubelet's probes have no credentials"
		}
	case secure && arg.Name == "bind-address":
		host = arg.Value
	case secure && arg.Name == "secure-port":
		port = arg.Value
	case !secure && arg.Name == "health-probe-bind-address":
		host, port, _ = net.SplitHostPort(arg.Value)
	}
	switch {
	case host == "localhost" || net.ParseIP(host).IsLoopback():
		return "the kubelet probes it at its pod's address"
	case port != "" && probe.Port.Type == intstr.Int && port != probe.Port.String():
		return "the kubelet probes it on port " + probe.Port.String()
	}
	return ""
}

// storedSettings names what an earlier release has accepted, and this one would not. Such a setting never stops a run.
func (s Subject) storedSettings(context.Context) []fault.Finding {
	if s.Stored == nil {
		return nil
	}
	if err := new(s.Manifests.Config.Clone()).Validate(); err != nil {
		return warning("a stored setting is not valid: %v", err).hint("Correct it, and run install again.")
	}
	return nil
}

func (s Subject) balancerClass(context.Context) []fault.Finding {
	if s.Stored == nil || s.Stored.Status == state.Uninstalled {
		return nil
	}
	was, now := s.Stored.Config.Components.APIServer, s.Manifests.Config.Components.APIServer
	if balanced := was.ServiceType == corev1.ServiceTypeLoadBalancer && now.ServiceType == was.ServiceType; balanced && was.LoadBalancerClass != now.LoadBalancerClass {
		return blocker("Kubernetes does not let the loadBalancerClass of a Service change").
			hint("Install once with --karmada-apiserver-service-type NodePort and no class, and then with the new class. The API's address changes.")
	}
	return nil
}
