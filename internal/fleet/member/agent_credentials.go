package member

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"time"

	"github.com/karmada-io/karmada/pkg/util/names"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// agentUserPrefix begins every name for which Karmada renews an agent's certificate.
const agentUserPrefix = "system:karmada:agent:"

func isAgentUser(user, member string) bool {
	return strings.HasPrefix(user+":", agentUserPrefix+member+":")
}

// agentUser is the user that this member's agent has, or else one that has never been used. A certificate cannot be revoked,
// so only a new name keeps out the agent of an earlier member with the same name. stored may be nil.
func (j *Join) agentUser(ctx context.Context, stored *agentKubeconfig) (string, error) {
	binding, err := j.plane.API.RbacV1().ClusterRoleBindings().Get(ctx, agentRole(j.Name), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	for _, subject := range binding.Subjects {
		if isAgentUser(subject.Name, j.Name) && (j.existing != nil || stored != nil && isValidFor(stored.user.ClientCertificateData, subject.Name)) {
			return subject.Name, nil
		}
	}
	return agentUserPrefix + j.Name + ":" + strings.ToLower(rand.Text()[:10]), nil
}

// agentKubeconfig is the content of an agent's kubeconfig.
type agentKubeconfig struct {
	server *clientcmdapi.Cluster
	user   *clientcmdapi.AuthInfo
	text   []byte
}

// isFor reports whether the kubeconfig is for the control plane with this CA, or else for one whose CA has expired.
func (k *agentKubeconfig) isFor(ca []byte) bool {
	own, err := pki.Pair{Cert: k.server.CertificateAuthorityData}.Certificate()
	return bytes.Equal(k.server.CertificateAuthorityData, ca) || pki.Overlap(k.server.CertificateAuthorityData, ca) || err == nil && time.Now().After(own.NotAfter)
}

// signedBy reports whether the agent's certificate is from the CA that signs now, which is the first.
func (k *agentKubeconfig) signedBy(ca []byte) bool {
	return pki.Pair{Cert: k.user.ClientCertificateData}.IssuedBy(ca)
}

// storedAgentConfig returns the member's kubeconfig for a control plane, or nil.
func storedAgentConfig(ctx context.Context, member *kube.Cluster, namespace string, karmada *clientcmdapi.Cluster) (*agentKubeconfig, error) {
	secret, err := member.CoreV1().Secrets(namespace).Get(ctx, agentSecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the agent's Secret %s/%s on the member: %w", namespace, agentSecretName, err)
	}
	stored, err := clientcmd.Load(secret.Data[agentSecretName])
	if err != nil || clientcmdapi.MinifyConfig(stored) != nil {
		return nil, nil //nolint:nilerr // one that cannot be read counts as missing
	}
	current := stored.Contexts[stored.CurrentContext]
	content := &agentKubeconfig{stored.Clusters[current.Cluster], stored.AuthInfos[current.AuthInfo], secret.Data[agentSecretName]}
	if content.server == nil || content.user == nil || !content.isFor(karmada.CertificateAuthorityData) {
		return nil, nil
	}
	return content, nil
}

// AuthorizeAgent gives the agent its permissions in the control plane, and a certificate. One that is still valid is kept.
func (j *Join) AuthorizeAgent(ctx context.Context, progress *engine.Progress) error {
	for _, namespace := range []string{accessNamespace, names.GenerateExecutionSpaceName(j.Name)} {
		if err := ensureNamespace(ctx, j.plane.API, namespace, progress); err != nil {
			return err
		}
	}
	stored, err := storedAgentConfig(ctx, j.Cluster, j.namespace(), j.karmada)
	if err != nil {
		return err
	}
	userName, err := j.agentUser(ctx, stored)
	if err != nil {
		return err
	}
	if err := j.plane.API.ApplyAll(ctx, agentRBAC(j.Name, userName)...); err != nil {
		return err
	}
	// An agent makes these accounts itself, but never replaces the tokens that Karmada has.
	if err := j.GrantAccess(ctx, progress); err != nil {
		return err
	}
	if err := j.storeTokens(ctx, j.existing); err != nil {
		return err
	}
	if j.existing != nil {
		if err := j.updateCluster(ctx, kube.Metadata{}); err != nil {
			return err
		}
	}
	var user *clientcmdapi.AuthInfo
	if stored != nil && isValidFor(stored.user.ClientCertificateData, userName) && stored.signedBy(j.karmada.CertificateAuthorityData) {
		user = stored.user
	} else if user, err = requestCertificate(ctx, j.plane, j.Name, userName, progress); err != nil {
		return err
	}
	// The agent's certificate rotation takes the user entry's name for the member's.
	j.agentConfig, err = kubeconfig(j.Name, j.karmada, user)
	return err
}

func isValidFor(certificate []byte, user string) bool {
	parsed, err := cert.ParseCertsPEM(certificate)
	return err == nil && parsed[0].Subject.CommonName == user && time.Until(parsed[0].NotAfter) > 24*time.Hour
}

func kubeconfig(name string, server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// requestCertificate has Karmada sign, so that no CA key is read and Karmada's kubeconfig is enough.
func requestCertificate(ctx context.Context, plane *karmada.ControlPlane, member, userName string, progress rollout.Reporter) (*clientcmdapi.AuthInfo, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key.(*ecdsa.PrivateKey), &pkix.Name{CommonName: userName, Organization: []string{"system:karmada:agents"}}, nil, nil)
	if err != nil {
		return nil, err
	}
	requests := plane.API.CertificatesV1().CertificateSigningRequests()
	pending, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "agent-" + member + "-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot request the agent's certificate: %w", err)
	}
	pending.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "Joined", Message: "approved by karmada-install"},
	}
	pending.ResourceVersion = "" // Karmada's own approver may have come first
	if _, err := requests.UpdateApproval(ctx, pending.Name, pending, metav1.UpdateOptions{}); err != nil {
		return nil, fmt.Errorf("cannot approve the agent's certificate: %w", err)
	}
	progress.Report(engine.Status{Detail: "waiting for Karmada to sign the agent's certificate",
		Hint: "Its kube-controller-manager must run the csrsigning controller, with the CA's key."})
	user := &clientcmdapi.AuthInfo{ClientKeyData: keyPEM}
	watched := kube.Watch[*certificatesv1.CertificateSigningRequest](ctx, requests, kube.Named(pending.Name))
	return user, kube.Until(ctx, func() (bool, error) {
		if signed, found := watched.Get("", pending.Name); found {
			user.ClientCertificateData = signed.Status.Certificate
		}
		return len(user.ClientCertificateData) > 0, nil
	}, watched)
}
