package discover

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const encryptionFlag = "encryption-provider-config"

// readEncryption turns the API server's own encryption into encryptSecrets. Its keys are needed only to read the old etcd.
func (k *Karmada) readEncryption() error {
	if server, _ := k.Objects.workload(config.NameAPIServer); server.flag(encryptionFlag) == "" {
		return nil
	}
	var settings apiserverv1.EncryptionConfiguration
	if err := yaml.Unmarshal(k.Objects.fileOf(config.NameAPIServer, encryptionFlag), &settings); err != nil {
		return fault.Refusef("cannot read the API server's --%s: %v", encryptionFlag, err)
	}
	var transformers []value.PrefixTransformer
	for _, rule := range settings.Resources {
		for _, resource := range rule.Resources {
			if !slices.ContainsFunc(manifests.EncryptedResources, func(own schema.GroupVersionResource) bool { return own.GroupResource().String() == resource }) {
				k.report(fault.Conflict, "the API server encrypts %s, which encryptSecrets does not", resource)
			}
		}
		for _, provider := range rule.Providers {
			transformers = append(transformers, transformersOf(provider)...)
			if provider.KMS != nil {
				k.report(fault.Fatal, "the API server encrypts with the KMS plugin %s", provider.KMS.Name)
			}
		}
	}
	k.Record.Config.Components.APIServer.EncryptSecrets = true
	k.encryption = value.NewPrefixTransformers(errors.New("its key is in no Secret that the API server mounts"), transformers...)
	return nil
}

// transformersOf leaves out a key that is not valid. The API server would not have started with it.
func transformersOf(provider apiserverv1.ProviderConfiguration) (transformers []value.PrefixTransformer) {
	add := func(name string, keys []apiserverv1.Key, build func(secret []byte, block cipher.Block) (value.Transformer, error)) {
		for _, key := range keys {
			secret, _ := base64.StdEncoding.DecodeString(key.Secret)
			block, err := aes.NewCipher(secret)
			if err != nil || name == "secretbox" && len(secret) != 32 {
				continue
			}
			if transformer, err := build(secret, block); err == nil {
				transformers = append(transformers, value.PrefixTransformer{Prefix: []byte("k8s:enc:" + name + ":v1:" + key.Name + ":"), Transformer: transformer})
			}
		}
	}
	switch {
	case provider.AESCBC != nil:
		add("aescbc", provider.AESCBC.Keys, func(_ []byte, block cipher.Block) (value.Transformer, error) {
			return aestransformer.NewCBCTransformer(block), nil
		})
	case provider.AESGCM != nil:
		add("aesgcm", provider.AESGCM.Keys, func(_ []byte, block cipher.Block) (value.Transformer, error) {
			return aestransformer.NewGCMTransformer(block)
		})
	case provider.Secretbox != nil:
		add("secretbox", provider.Secretbox.Keys, func(secret []byte, _ cipher.Block) (value.Transformer, error) {
			return secretbox.NewSecretboxTransformer([32]byte(secret)), nil
		})
	}
	return transformers
}

// Decrypt makes plain, in place, what another tool's API server has encrypted in a page of etcd's keys.
func (k *Karmada) Decrypt(ctx context.Context, page []*etcdapi.Entry) (err error) {
	for _, entry := range page {
		if k.encryption != nil && bytes.HasPrefix(entry.Value, []byte("k8s:enc:")) {
			if entry.Value, _, err = k.encryption.TransformFromStorage(ctx, entry.Value, value.DefaultContext(entry.Key)); err != nil {
				return fmt.Errorf("cannot decrypt %s: %w", entry.Key, err)
			}
		}
	}
	return nil
}
