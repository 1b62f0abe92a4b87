package config

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	auditvalidation "k8s.io/apiserver/pkg/apis/audit/validation"
	"k8s.io/client-go/util/cert"
)

// Audit has the API server log requests to its container's standard output.
type Audit struct {
	// PolicyFile is read into Policy, which the host stores.
	PolicyFile string `json:"policyFile,omitempty"`
	Policy     string `json:"policy,omitempty"`
}

// OIDC has the API server accept the ID tokens of one issuer.
type OIDC struct {
	IssuerURL string `json:"issuerURL,omitempty"`
	ClientID  string `json:"clientID,omitempty"`
	// CAFile is read into CA, which the host stores. Without either, the issuer needs a public CA.
	CAFile         string `json:"caFile,omitempty"`
	CA             string `json:"ca,omitempty"`
	UsernameClaim  string `json:"usernameClaim,omitempty"`
	UsernamePrefix string `json:"usernamePrefix,omitempty"`
	GroupsClaim    string `json:"groupsClaim,omitempty"`
	GroupsPrefix   string `json:"groupsPrefix,omitempty"`
}

func apiServerSetting(key string) setting {
	return setting{key: componentKeys[NameAPIServer] + "." + key}
}

// maxNamedFile keeps the stored settings within a ConfigMap.
const maxNamedFile = 128 << 10

// ReadText reads a small file as an editor has saved it, with or without a byte order mark.
func ReadText(path string, limit int) (string, error) {
	file, err := os.Open(ExpandHome(path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(text) > limit {
		return "", fmt.Errorf("%s is larger than the limit of %d KiB", path, limit>>10)
	}
	return string(text), err
}

// readFiles puts the content of the files that the settings name beside their names.
func (a *APIServer) readFiles() (p problems) {
	read := func(key, path string, into *string) {
		if path != "" {
			text, err := ReadText(path, maxNamedFile)
			*into = strings.ReplaceAll(text, "\r\n", "\n")
			if err == nil && strings.TrimSpace(text) == "" {
				err = fmt.Errorf("%s is empty", path)
			}
			p.check(apiServerSetting(key), err)
		}
	}
	read("audit.policyFile", a.Audit.PolicyFile, &a.Audit.Policy)
	read("oidc.caFile", a.OIDC.CAFile, &a.OIDC.CA)
	return p
}

func (a Audit) validate(p *problems) {
	if a.Policy == "" {
		return
	}
	at := apiServerSetting("audit.policy")
	if a.PolicyFile != "" {
		at = apiServerSetting("audit.policyFile")
	}
	p.check(at, checkAuditPolicy(a.Policy))
}

// checkAuditPolicy uses the API server's own decoder and validation. The server itself only logs a key that it does not know.
// It then drops that key, which can make a rule match every request.
func checkAuditPolicy(text string) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(audit.AddToScheme(scheme), auditv1.AddToScheme(scheme)); err != nil {
		return err
	}
	var policy audit.Policy
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder()
	_, kind, err := decoder.Decode([]byte(text), nil, &policy)
	switch {
	case runtime.IsStrictDecodingError(err):
		return fmt.Errorf("it is not an audit policy, whose keys need the exact letter case: %w", err)
	case err != nil && !runtime.IsNotRegisteredError(err):
		return fmt.Errorf("it is not an audit policy: %w", err)
	case err != nil || *kind != auditv1.SchemeGroupVersion.WithKind("Policy") || len(policy.Rules) == 0:
		return fmt.Errorf("it must have apiVersion: %s, kind: Policy, and at least one rule", auditv1.SchemeGroupVersion)
	}
	return auditvalidation.ValidatePolicy(&policy).ToAggregate()
}

func (o *OIDC) validate(p *problems) {
	if *o == (OIDC{}) {
		return
	}
	// It must equal the tokens' iss claim, so it is not normalized.
	if issuer, err := url.Parse(o.IssuerURL); err != nil || issuer.Scheme != "https" || issuer.Host == "" || issuer.User != nil || issuer.RawQuery+issuer.Fragment != "" {
		p.addf(apiServerSetting("oidc.issuerURL"), "%q must be an https URL with no credentials or query", withoutCredentials(o.IssuerURL))
	}
	if o.ClientID == "" {
		p.addf(apiServerSetting("oidc"), "it needs a clientID")
	}
	if o.CA == "" {
		return
	}
	// The settings are not secret, so a key in the same file must not be stored with them.
	chain, err := cert.ParseCertsPEM([]byte(o.CA))
	if err != nil {
		p.addf(apiServerSetting("oidc"), "its CA holds no PEM certificate")
		return
	}
	certificates, _ := cert.EncodeCertificates(chain...)
	o.CA = string(certificates)
}
