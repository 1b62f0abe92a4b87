package member

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"time"

	"github.com/karmada-io/karmada/pkg/util/names"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/run"
)

const agentHint = "If the member's pods cannot reach that address, give one that they can with --karmada-endpoint."

func agentUser(member string) string { return "system:karmada:agent:" + member }

// checkAgent refuses to replace an agent that works for another name or another control plane.
func (j *Join) checkAgent(ctx context.Context, emit event.Sink) (err error) {
	if j.karmada, err = j.plane.agentServer(ctx, j.KarmadaEndpoint); err != nil {
		return err
	}
	agents, err := findAgents(ctx, j.Cluster)
	if err != nil {
		return err
	}
	stored, _ := j.storedAgentConfig(ctx)
	for _, agent := range agents {
		if agent.Namespace != j.namespace() || !worksFor(&agent, j.Name) || stored == nil {
			return fault.Refusef("the member already runs an agent, Deployment %s/%s, for another name or another control plane", agent.Namespace, agent.Name).
				Hintf("Unjoin it from there. If it is only left over, delete that Deployment.")
		}
	}
	if stored != nil && j.KarmadaEndpoint == "" && j.existing != nil {
		j.karmada = stored.server // an address that has worked
	}
	if j.plane.Host == nil && j.AgentImage == "" {
		emit.Warnf("Karmada's kubeconfig does not tell its version, so the agent is %s; --karmada-agent-image or the host's kubeconfig changes that.", j.agentImage())
	}
	for _, name := range j.plane.Install.Config.Images.PullSecrets {
		if _, err := j.Cluster.CoreV1().Secrets(j.namespace()).Get(ctx, name, metav1.GetOptions{}); err == nil {
			j.pullSecrets = append(j.pullSecrets, name)
		} else {
			emit.Warnf("The member has no pull secret %s/%s, so the agent's image is pulled without it.", j.namespace(), name)
		}
	}
	return nil
}

func findAgents(ctx context.Context, cluster *kube.Cluster) ([]appsv1.Deployment, error) {
	list, err := cluster.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: kube.Named(agentName).Fields})
	if err != nil {
		return nil, fmt.Errorf("cannot look for an agent on the member: %w", err)
	}
	return list.Items, nil
}

func worksFor(agent *appsv1.Deployment, member string) bool {
	return slices.ContainsFunc(agent.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(slices.Concat(c.Command, c.Args), "--cluster-name="+member)
	})
}

// agentLogin is the content of an agent's kubeconfig.
type agentLogin struct {
	server *clientcmdapi.Cluster
	user   *clientcmdapi.AuthInfo
}

// storedAgentConfig returns the member's kubeconfig for this control plane, or nil.
func (j *Join) storedAgentConfig(ctx context.Context) (*agentLogin, error) {
	secret, err := j.Cluster.CoreV1().Secrets(j.namespace()).Get(ctx, agentSecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, err := clientcmd.Load(secret.Data[agentSecretName])
	if err != nil || clientcmdapi.MinifyConfig(stored) != nil {
		return nil, nil //nolint:nilerr // one that cannot be read is as good as none
	}
	current := stored.Contexts[stored.CurrentContext]
	login := &agentLogin{stored.Clusters[current.Cluster], stored.AuthInfos[current.AuthInfo]}
	if login.server == nil || login.user == nil || !bytes.Equal(login.server.CertificateAuthorityData, j.karmada.CertificateAuthorityData) {
		return nil, nil
	}
	return login, nil
}

// AuthorizeAgent gives the agent its rights in the control plane, and a certificate. One that is still good is kept.
func (j *Join) AuthorizeAgent(ctx context.Context, progress *run.Progress) error {
	for _, namespace := range []string{accessNamespace, names.GenerateExecutionSpaceName(j.Name)} {
		if err := ensureNamespace(ctx, j.plane.API, namespace, progress); err != nil {
			return err
		}
	}
	if err := j.plane.API.ApplyAll(ctx, agentRights(j.Name)...); err != nil {
		return err
	}
	if j.existing != nil {
		if err := j.updateRecord(ctx); err != nil {
			return fmt.Errorf("cannot update cluster %s: %w", j.Name, err)
		}
	}
	stored, err := j.storedAgentConfig(ctx)
	if err != nil {
		return err
	}
	var user *clientcmdapi.AuthInfo
	if stored != nil && isFresh(stored.user.ClientCertificateData, agentUser(j.Name)) {
		user = stored.user
	} else if user, err = j.requestCertificate(ctx, progress); err != nil {
		return err
	}
	// The agent's certificate rotation takes the user entry's name for the member's.
	j.agentConfig, err = kubeconfig(j.Name, j.karmada, user)
	return err
}

func isFresh(certificate []byte, user string) bool {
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
func (j *Join) requestCertificate(ctx context.Context, progress *run.Progress) (*clientcmdapi.AuthInfo, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key.(*ecdsa.PrivateKey), &pkix.Name{CommonName: agentUser(j.Name), Organization: []string{"system:karmada:agents"}}, nil, nil)
	if err != nil {
		return nil, err
	}
	requests := j.plane.API.CertificatesV1().CertificateSigningRequests()
	pending, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "agent-" + j.Name + "-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot request the agent's certificate: %w", err)
	}
	pending.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "Joined", Message: "approved by karmada-install join"},
	}
	pending.ResourceVersion = "" // Karmada's own approver may have come first
	if _, err := requests.UpdateApproval(ctx, pending.Name, pending, metav1.UpdateOptions{}); err != nil {
		return nil, fmt.Errorf("cannot approve the agent's certificate: %w", err)
	}
	progress.Report(run.Status{Detail: "waiting for Karmada to sign the agent's certificate", Hint: "Its kube-controller-manager must run the csrsigning controller, with the CA's key."})
	user := &clientcmdapi.AuthInfo{ClientKeyData: keyPEM}
	mirror := kube.Watch[*certificatesv1.CertificateSigningRequest](ctx, requests, kube.Named(pending.Name))
	return user, kube.Until(ctx, func() (bool, error) {
		if signed, found := mirror.Get("", pending.Name); found {
			user.ClientCertificateData = signed.Status.Certificate
		}
		return len(user.ClientCertificateData) > 0, nil
	}, mirror)
}

// agentRights let an agent see its own Works and tokens, and no other member's.
func agentRights(member string) []kube.Object {
	rule := func(group, resource string, named []string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: named, Verbs: verbs}
	}
	const clusters, works, config = "cluster.karmada.io", "work.karmada.io", "config.karmada.io"
	name, own := "system:karmada:"+member+":agent", []string{member}
	subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: agentUser(member)}}
	namespaced := func(namespace, name string, rules ...rbacv1.PolicyRule) []kube.Object {
		return []kube.Object{
			&rbacv1.Role{ObjectMeta: systemMeta(namespace, name), Rules: rules},
			&rbacv1.RoleBinding{ObjectMeta: systemMeta(namespace, name), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}},
		}
	}
	return slices.Concat(
		[]kube.Object{
			&rbacv1.ClusterRole{ObjectMeta: systemMeta("", name), Rules: []rbacv1.PolicyRule{
				rule(clusters, "clusters", nil, "create", "list", "watch"),
				rule(clusters, "clusters", own, "get"),
				rule(clusters, "clusters/status", own, "update"),
				rule(config, "resourceinterpretercustomizations", nil, "get", "list", "watch"),
				rule(config, "resourceinterpreterwebhookconfigurations", nil, "get", "list", "watch"),
				rule(certificatesv1.GroupName, "certificatesigningrequests", nil, "create", "get"),
				rule("", "namespaces", nil, "get"),
				rule("", "services", nil, "list", "watch"),
				rule("", "events", nil, "create", "patch", "update"),
			}},
			&rbacv1.ClusterRoleBinding{ObjectMeta: systemMeta("", name), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}},
		},
		namespaced(accessNamespace, name+"-secret",
			rule("", "secrets", nil, "create"),
			rule("", "secrets", []string{member, names.GenerateImpersonationSecretName(member)}, "get", "patch"),
			rule("coordination.k8s.io", "leases", nil, "create"),
			rule("coordination.k8s.io", "leases", []string{member, agentLease(member)}, "get", "update")),
		namespaced(names.GenerateExecutionSpaceName(member), name+"-work",
			rule(works, "works", nil, "create", "delete", "get", "list", "update", "watch"),
			rule(works, "works/status", nil, "patch", "update")),
	)
}
