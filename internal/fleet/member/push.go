package member

import (
	"bytes"
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

var clusterKind = schema.GroupVersion(clusterv1alpha1.GroupVersion).WithKind("Cluster")

// GrantAccess creates the accounts on the member through which the control plane works.
func (j *Join) GrantAccess(ctx context.Context, progress *engine.Progress) (err error) {
	if err := j.recordStart(ctx, progress); err != nil {
		return err
	}
	// This comes before the Cluster exists, because a rerun that finds one compares nothing.
	if err := j.arrivals.TakeBack(ctx); err != nil {
		return err
	}
	if j.access, err = pushAccount(j.Name).issue(ctx, j.Cluster, progress); err != nil {
		return err
	}
	j.impersonation, err = impersonatorAccount.issue(ctx, j.Cluster, progress)
	return err
}

// Register creates the Cluster, and stores the accounts' tokens under it.
func (j *Join) Register(ctx context.Context, progress *engine.Progress) error {
	if j.existing != nil {
		return j.registerAgain(ctx, progress)
	}
	// Tokens first: a Cluster that is once seen without them stays not Ready for half a minute.
	if err := j.storeTokens(ctx, nil); err != nil {
		return err
	}
	cluster, err := j.plane.Karmada.ClusterV1alpha1().Clusters().Create(ctx, j.record(), metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return fmt.Errorf("cannot register cluster %s: %w", j.Name, err)
	}
	return j.storeTokens(ctx, cluster)
}

func (j *Join) registerAgain(ctx context.Context, progress *engine.Progress) error {
	stored, err := j.plane.API.CoreV1().Secrets(accessNamespace).Get(ctx, j.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot read the token of %s: %w", j.Name, err)
	}
	var metadata kube.Metadata
	wasConnected := j.existing.Status.KubernetesVersion != ""
	if wasConnected && (j.connectionChanges() || !bytes.Equal(stored.Data[clusterv1alpha1.SecretTokenKey], j.access.token)) {
		metadata = kube.Annotated(reconnectAnnotation, "true")
	}
	if j.existing.Spec.ProxyURL != "" && j.proxyURL() == "" {
		progress.Emit.Infof("Karmada no longer uses a proxy for %s, since the kubeconfig names none.", j.Name)
	}
	if err := j.updateCluster(ctx, metadata); err != nil {
		return err
	}
	return j.storeTokens(ctx, j.existing)
}

// connectionChanges reports whether the control plane is to connect to a member in another way than before.
func (j *Join) connectionChanges() bool {
	if j.existing == nil || j.Cluster == nil {
		return j.existing != nil
	}
	was, now := j.existing.Spec, j.record().Spec
	return was.APIEndpoint != now.APIEndpoint || was.ProxyURL != now.ProxyURL || was.InsecureSkipTLSVerification != now.InsecureSkipTLSVerification
}

// storeTokens gives Karmada the accounts' tokens. They are deleted with their owner, which may be nil.
func (j *Join) storeTokens(ctx context.Context, owner *clusterv1alpha1.Cluster) error {
	ca, err := j.caBundle(j.access)
	if err != nil {
		return err
	}
	var owners []metav1.OwnerReference
	if owner != nil {
		owners = append(owners, *metav1.NewControllerRef(owner, clusterKind))
	}
	return j.plane.API.ApplyAll(ctx, j.tokenSecrets(ca, owners)...)
}

func (j *Join) tokenSecrets(ca []byte, owners []metav1.OwnerReference) []kube.Object {
	secret := func(name string, data map[string][]byte) kube.Object {
		secret := &corev1.Secret{ObjectMeta: systemMeta(accessNamespace, name), Data: data}
		secret.OwnerReferences = owners
		return secret
	}
	return []kube.Object{
		secret(j.Name, map[string][]byte{clusterv1alpha1.SecretTokenKey: j.access.token, clusterv1alpha1.SecretCADataKey: ca}),
		secret(names.GenerateImpersonationSecretName(j.Name), map[string][]byte{clusterv1alpha1.SecretTokenKey: j.impersonation.token}),
	}
}

func (j *Join) record() *clusterv1alpha1.Cluster {
	return &clusterv1alpha1.Cluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: clusterKind.GroupVersion().String(), Kind: clusterKind.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: j.Name},
		Spec: clusterv1alpha1.ClusterSpec{
			ID: j.id, SyncMode: j.Mode, APIEndpoint: j.Endpoint, ProxyURL: j.proxyURL(),
			InsecureSkipTLSVerification: j.Cluster.REST.Insecure,
			SecretRef:                   &clusterv1alpha1.LocalSecretReference{Namespace: accessNamespace, Name: j.Name},
			ImpersonatorSecretRef:       &clusterv1alpha1.LocalSecretReference{Namespace: accessNamespace, Name: names.GenerateImpersonationSecretName(j.Name)},
			Provider:                    j.Provider, Region: j.Region, Zones: j.Zones,
		},
	}
}

// updateCluster sets all that a join decides, and removes what it no longer says. Taints and labels stay.
func (j *Join) updateCluster(ctx context.Context, metadata kube.Metadata) error {
	spec := j.record().Spec
	if j.Mode == Pull { // the agent may not update its Cluster, so this must be exactly what it would write
		spec.InsecureSkipTLSVerification, spec.ProxyURL = false, j.existing.Spec.ProxyURL
	}
	// These hide the spec's own fields, which are left out when they are empty.
	patch := kube.Patch(metadata, struct {
		clusterv1alpha1.ClusterSpec
		Insecure bool     `json:"insecureSkipTLSVerification"`
		ProxyURL string   `json:"proxyURL"`
		Provider string   `json:"provider"`
		Region   string   `json:"region"`
		Zones    []string `json:"zones"`
	}{spec, spec.InsecureSkipTLSVerification, spec.ProxyURL, spec.Provider, spec.Region, spec.Zones})
	return j.plane.PatchMember(ctx, j.Name, patch)
}
