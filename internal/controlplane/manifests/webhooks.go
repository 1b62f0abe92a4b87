package manifests

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// hook is a kind that karmada-webhook admits, at /mutate-<kind> or /validate-<kind>.
type hook struct {
	kind, group, resource string
	mutate, validate      []admissionv1.OperationType
}

var (
	onCreate = []admissionv1.OperationType{admissionv1.Create}
	onWrite  = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}
)

const deletionProtection = "resourcedeletionprotection"

// hooks is the same for every supported version.
var hooks = []hook{
	{"propagationpolicy", "policy.karmada.io", "propagationpolicies", onWrite, onWrite},
	{"clusterpropagationpolicy", "policy.karmada.io", "clusterpropagationpolicies", onWrite, onWrite},
	{"overridepolicy", "policy.karmada.io", "overridepolicies", onWrite, onWrite},
	{"clusteroverridepolicy", "policy.karmada.io", "clusteroverridepolicies", nil, onWrite},
	{"federatedresourcequota", "policy.karmada.io", "federatedresourcequotas", nil, onWrite},
	{"clustertaintpolicy", "policy.karmada.io", "clustertaintpolicies", nil, onWrite},
	{"resourcebinding", "work.karmada.io", "resourcebindings", onCreate, onWrite},
	{"clusterresourcebinding", "work.karmada.io", "clusterresourcebindings", onCreate, nil},
	{"work", "work.karmada.io", "works", onWrite, nil},
	{"federatedhpa", "autoscaling.karmada.io", "federatedhpas", onWrite, onWrite},
	{"cronfederatedhpa", "autoscaling.karmada.io", "cronfederatedhpas", nil, onWrite},
	{"multiclusterservice", "networking.karmada.io", "multiclusterservices", onWrite, onWrite},
	{"multiclusteringress", "networking.karmada.io", "multiclusteringresses", nil, onWrite},
	{"resourceinterpreterwebhookconfiguration", "config.karmada.io", "resourceinterpreterwebhookconfigurations", nil, onWrite},
	{"resourceinterpretercustomization", "config.karmada.io", "resourceinterpretercustomizations", nil, onWrite},
	{deletionProtection, "*", "*", nil, []admissionv1.OperationType{admissionv1.Delete}},
}

func (b Builder) webhookURL(path string) *string {
	return new(httpsURL(ServiceHost(config.NameWebhook, b.Config.Namespace()), components[config.NameWebhook].servicePort) + "/" + path)
}

// WebhookConfigurations send Karmada's kinds through karmada-webhook.
func (b Builder) WebhookConfigurations() []kube.Object {
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "mutating-config", Labels: selector(config.NameWebhook)}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "validating-config", Labels: selector(config.NameWebhook)}}
	for _, h := range hooks {
		if h.mutate != nil {
			w := b.webhook(h, "mutate", h.mutate)
			mutating.Webhooks = append(mutating.Webhooks, admissionv1.MutatingWebhook{
				Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy,
				SideEffects: w.SideEffects, AdmissionReviewVersions: w.AdmissionReviewVersions,
			})
		}
		if h.validate != nil {
			validating.Webhooks = append(validating.Webhooks, b.webhook(h, "validate", h.validate))
		}
	}
	return []kube.Object{mutating, validating}
}

func (b Builder) webhook(h hook, verb string, operations []admissionv1.OperationType) admissionv1.ValidatingWebhook {
	w := admissionv1.ValidatingWebhook{
		Name:         h.kind + ".karmada.io",
		ClientConfig: admissionv1.WebhookClientConfig{URL: b.webhookURL(verb + "-" + h.kind), CABundle: b.Keys.Bundle(pki.CA)},
		Rules: []admissionv1.RuleWithOperations{{Operations: operations, Rule: admissionv1.Rule{
			APIGroups: []string{h.group}, APIVersions: []string{"*"}, Resources: []string{h.resource}, Scope: new(admissionv1.AllScopes),
		}}},
		FailurePolicy:           new(admissionv1.Fail),
		SideEffects:             new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
	switch verb + "-" + h.kind {
	case "validate-resourcebinding": // it updates the usage of federated quotas
		w.SideEffects = new(admissionv1.SideEffectClassNoneOnDryRun)
	case "validate-" + deletionProtection: // otherwise no object could be deleted while the webhook is down
		w.ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "resourcetemplate.karmada.io/deletion-protected", Operator: metav1.LabelSelectorOpExists},
		}}
	}
	return w
}
