package config

import (
	"strings"
	"testing"
)

func TestBadCustomizationsAreRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"featureGates: {'a=b': true}":                                                                  "not the name of a feature gate",
		"components: {karmadaScheduler: {podLabels: {app: mine}}}":                                     "cannot change",
		"components: {karmadaScheduler: {env: [{name: POD_IP, value: a}]}}":                            "has a POD_IP already",
		"components: {karmadaAgent: {extraVolumeMounts: [{name: a, mountPath: /a}]}}":                  "one of extraVolumes",
		"etcd: {local: {podDisruptionBudgetConfig: {minAvailable: 1, maxUnavailable: 1}}}":             "not both",
		"components: {karmadaAPIServer: {serviceSubnet: 10.0.0.0}}":                                    "serviceSubnet",
		"components: {karmadaAPIServer: {oidc: {issuerURL: 'http://login.example.com', clientID: a}}}": "https",
		"components: {karmadaAPIServer: {audit: {policy: 'kind: Pod'}}}":                               "audit",
		"members: [{name: a}]": "needs a kubeconfig or a context",
		"members: [{name: a, context: a}, {name: a, context: b}]": "listed twice",
		"patches: [{target: {kind: Secret}, patch: {a: b}}]":      "Deployment",
	} {
		if _, err := parseValid(header + "spec:\n  " + spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestAnExportKeepsEveryCustomization(t *testing.T) {
	c, err := parseValid(header + `spec:
  featureGates: {Failover: false}
  members: [{name: eu-1, context: eu-1, labels: {tier: "1"}}]
  patches: [{target: {kind: Service}, patch: {metadata: {annotations: {gone: null, "on": "yes"}}}}]
  components:
    karmadaAgent: {env: [{name: ID, value: "007"}], extraVolumes: [{name: scratch, emptyDir: {}}]}
    karmadaWebhook: {priorityClassName: "", podDisruptionBudgetConfig: {maxUnavailable: 0}}
    karmadaAPIServer: {encryptSecrets: true, audit: {policy: "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n"}}
`)
	must(t, err)
	text, err := c.Marshal()
	must(t, err)
	again, err := parseValid(string(text))
	must(t, err)
	if changes := Diff(c, again); len(changes) > 0 {
		t.Errorf("changes: %v, in\n%s", changes, text)
	}
	for _, part := range []string{SchemaURL, "karmadaVersion:", "storageMode:", "gone: null"} {
		if !strings.Contains(string(text), part) || strings.Contains(string(text), "karmadaScheduler") {
			t.Errorf("want %q, and no default, in\n%s", part, text)
		}
	}
}
