package preflight

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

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
			if key, ok := map[string]string{"audit-policy-file": "audit.policyFile", "oidc-ca-file": "oidc.caFile", "encryption-provider-config": "encryptSecrets"}[arg.Name]; ok && name == config.NameAPIServer {
				hint = "Use components.karmadaAPIServer." + key + " in the config file instead."
			}
			findings = append(findings, blocker("%s gets %s, and none of its volumes holds that file", name, arg).hint("%s If the image has it, pass --ignore-checks files.", hint)...)
		}
	}
	return findings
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
