package manifests

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// EncryptedResources are Secrets, and then the kinds that hold copies of their values.
var EncryptedResources = []schema.GroupVersionResource{
	kube.Secrets.GroupVersionResource,
	schema.GroupVersion(workv1alpha1.GroupVersion).WithResource(workv1alpha1.ResourcePluralWork),
	schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource(policyv1alpha1.ResourcePluralOverridePolicy),
	schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource(policyv1alpha1.ResourcePluralClusterOverridePolicy),
}

// EncryptionKeyName is in each value that the API server has encrypted.
const EncryptionKeyName = "karmada"

// KnowEncryptionKey records that no API server runs without the key, if the settings ask for encryption.
func (f *Facts) KnowEncryptionKey(c *config.Config) {
	if c.Components.APIServer.EncryptSecrets {
		f.SecretsEncrypted = f.SecretsEncrypted && f.CopiesKeyKnown // earlier releases have set it for the Secrets alone
		f.EncryptionKeyKnown, f.CopiesKeyKnown = true, true
	}
}

// Encrypts reports whether the API server encrypts with the install's key, and not with a configuration of the user's.
func (b Builder) Encrypts() bool {
	api := b.Config.Components.APIServer
	return api.EncryptSecrets && !hasArg(api.ExtraArgs, "encryption-provider-config")
}

// encryptionConfiguration keeps the key for as long as the install has one, since etcd or a backup may hold what it has encrypted.
func (b Builder) encryptionConfiguration() string {
	key, wanted := b.Keys[pki.Encryption].Key, b.Config.Components.APIServer.EncryptSecrets
	if key == nil && !wanted {
		return ""
	}
	entry := func(resources []schema.GroupVersionResource, keyKnown bool) string {
		var names []string
		for _, resource := range resources {
			names = append(names, resource.GroupResource().String())
		}
		// The first provider writes, and all of them read.
		secretbox := fmt.Sprintf("{secretbox: {keys: [{name: %s, secret: %q}]}}", EncryptionKeyName, base64.StdEncoding.EncodeToString(key))
		providers := []string{"{identity: {}}", secretbox}
		if wanted && keyKnown {
			slices.Reverse(providers)
		}
		return fmt.Sprintf("{resources: [%s], providers: [%s]}", strings.Join(names, ", "), strings.Join(providers, ", "))
	}
	entries := entry(EncryptedResources[:1], b.Facts.EncryptionKeyKnown)
	if wanted || b.Facts.CopiesKeyKnown {
		entries += ", " + entry(EncryptedResources[1:], b.Facts.CopiesKeyKnown)
	}
	return "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: [" + entries + "]\n"
}
