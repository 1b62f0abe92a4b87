package certs

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RenewTokens removes the old keys' traces from Karmada's data, after a rotation and after the restore of a backup from before one.
// It has the token Secrets filled again, and drops the CAs that the API servers have published for addons.
func RenewTokens(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if m := run.Manifests(); m.Facts.InstallID == "" || len(m.Keys.Trusted(pki.CA)) > 1 {
		return engine.Skip("no key has been withdrawn")
	}
	for _, name := range []config.Name{config.NameAPIServer, config.NameKubeControllerManager} {
		if err := run.Observer.AwaitOldPods(ctx, string(name), progress); err != nil {
			return err
		}
	}
	// The API server makes it again. While it exists, CAs are only ever added to it.
	if err := karmada.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem,
		Name: "extension-apiserver-authentication"}}); err != nil {
		return err
	}
	keyID, err := run.Manifests().Keys[pki.ServiceAccount].KeyID()
	if err != nil {
		return err
	}
	secrets, err := karmada.CoreV1().Secrets("").List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return err
	}
	var renewed []string
	for _, secret := range secrets.Items {
		if signer := keyIDOf(secret.Data[corev1.ServiceAccountTokenKey]); signer != "" && signer != keyID {
			_, err := karmada.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, []byte(`{"data":{"token":null}}`), metav1.PatchOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("cannot renew the token in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
			}
			renewed = append(renewed, secret.Namespace+"/"+secret.Name)
		}
	}
	if len(renewed) > 0 {
		progress.Emit.Warnf("These Secrets in Karmada get a new token; copy it to whatever uses the old one: %s.", fault.FirstFew(renewed))
	}
	return nil
}

// keyIDOf is empty for anything but a signed token.
func keyIDOf(token []byte) string {
	encoded, _, _ := bytes.Cut(token, []byte("."))
	text, _ := base64.RawURLEncoding.AppendDecode(nil, encoded)
	var header struct{ Kid string }
	_ = json.Unmarshal(text, &header)
	return header.Kid
}
