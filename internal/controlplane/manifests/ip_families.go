package manifests

import (
	"strings"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	netutils "k8s.io/utils/net"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// The control plane has both IP families, so it fills both into a PreferDualStack Service, and a member with one family refuses that.
// An admission policy takes them out of the Work again. Each member then chooses its own.

// The minor versions of Kubernetes in which mutating admission policies became beta, and stable.
const policiesBeta, policiesStable = 34, 36

const policiesGate = "MutatingAdmissionPolicy"

// policiesVersion is that of their API, or "" if the API server does not serve it.
func (b Builder) policiesVersion() string {
	enabled, set := b.Config.Gates(config.NameAPIServer)[policiesGate]
	switch minor := b.Config.Minor(config.NameAPIServer); {
	case minor >= policiesStable:
		return "v1"
	case minor >= policiesBeta && (enabled || !set):
		return since(b, 3, "v1beta1", "")
	}
	return ""
}

// policiesFlags may both be given again as extra arguments, and then add up.
func (b Builder) policiesFlags() []string {
	if b.policiesVersion() != "v1beta1" {
		return nil
	}
	return []string{"--feature-gates=" + policiesGate + "=true", "--runtime-config=" + admissionv1.GroupName + "/v1beta1=true"}
}

// IPFamiliesPolicy lists that policy and its binding. Both versions of their API have the same fields.
func (b Builder) IPFamiliesPolicy() []kube.Object {
	if b.policiesVersion() == "" {
		return nil
	}
	kind := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: admissionv1.GroupName + "/" + b.policiesVersion(), Kind: kind}
	}
	// Another order than the control plane's own is the user's choice, and stays.
	filledIn := "['IPv4', 'IPv6']"
	if first, _, _ := strings.Cut(b.Config.Components.APIServer.ServiceSubnet, ","); netutils.IsIPv6CIDRString(first) {
		filledIn = "['IPv6', 'IPv4']"
	}
	works := admissionv1.RuleWithOperations{Operations: onWrite, Rule: admissionv1.Rule{
		APIGroups: []string{workv1alpha1.GroupName}, APIVersions: []string{workv1alpha1.GroupVersion.Version}, Resources: []string{workv1alpha1.ResourcePluralWork},
	}}
	meta := Meta("", "karmada-install-ip-families")
	return []kube.Object{
		&admissionv1.MutatingAdmissionPolicy{TypeMeta: kind("MutatingAdmissionPolicy"), ObjectMeta: meta, Spec: admissionv1.MutatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: works}}},
			MatchConditions: []admissionv1.MatchCondition{{
				Name: "prefers-dual-stack",
				Expression: "object.spec.?workload.?manifests[?0].optMap(m, m.apiVersion == 'v1' && m.kind == 'Service' && " +
					"m.?spec.?ipFamilyPolicy.orValue('') == 'PreferDualStack' && m.spec.?ipFamilies.orValue([]) == " + filledIn + ").orValue(false)",
			}},
			Mutations: []admissionv1.Mutation{{
				PatchType: admissionv1.PatchTypeJSONPatch,
				JSONPatch: &admissionv1.JSONPatch{Expression: "[JSONPatch{op: 'remove', path: '/spec/workload/manifests/0/spec/ipFamilies'}]"},
			}},
			FailurePolicy:      new(admissionv1.Ignore),
			ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
		}},
		&admissionv1.MutatingAdmissionPolicyBinding{
			TypeMeta: kind("MutatingAdmissionPolicyBinding"), ObjectMeta: meta, Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: meta.Name},
		},
	}
}
