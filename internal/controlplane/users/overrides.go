package users

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// overridesPolicy keeps an override from turning an object into one of another kind or namespace. Karmada writes to members with
// full permissions, so whoever may edit one namespace could otherwise make themselves admin of every member.
func overridesPolicy() []kube.Object {
	meta := manifests.Meta("", "karmada-install-overrides")
	overrides := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{"policy.karmada.io"}, APIVersions: []string{"*"}, Resources: []string{"overridepolicies"}},
	}
	return []kube.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: overrides}}},
			MatchConditions: []admissionv1.MatchCondition{
				{Name: "account", Expression: "request.userInfo.username.startsWith('system:serviceaccount:')"},
				{Name: "changed", Expression: "oldObject == null || object.spec != oldObject.spec"},
				{Name: "not-admin", Expression: "!authorizer.group('policy.karmada.io').resource('clusteroverridepolicies').check('create').allowed()"},
			},
			Variables: []admissionv1.Variable{
				{Name: "overriders", Expression: "object.spec.?overrideRules.orValue([]).map(rule, rule.overriders) + [object.spec.?overriders.orValue({})]"},
				{Name: "paths", Expression: "variables.overriders.map(o, o.?plaintext.orValue([]).map(p, p.path) + " +
					"o.?fieldOverrider.orValue([]).map(f, f.fieldPath) + o.?imageOverrider.orValue([]).filter(i, has(i.predicate)).map(i, i.predicate.path))"},
			},
			Validations: []admissionv1.Validation{{
				Expression: "variables.paths.all(paths, paths.all(path, path.matches('^/metadata/(labels|annotations)(/|$)') || " +
					"path.matches('^/[^/]') && !path.matches('^/(apiVersion|kind|metadata)(/|$)')))",
				Message: "only an admin may override an object's kind, or more of its metadata than labels and annotations",
			}},
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}
