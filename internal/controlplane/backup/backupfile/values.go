package backupfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
)

// The API server starts each value that it has encrypted with the provider and the name of the key.
const (
	anyEncryption = "k8s:enc:"
	ownEncryption = anyEncryption + "secretbox:v1:" + manifests.EncryptionKeyName + ":"
)

// ValueKey is the key of encryptSecrets, with which the API server encrypts single values in etcd.
type ValueKey []byte

func (k ValueKey) transformer() (value.Transformer, error) {
	if len(k) != 32 {
		return nil, errors.New("the key of encryptSecrets is missing")
	}
	return secretbox.NewSecretboxTransformer([32]byte(k)), nil
}

// Decrypt makes the values of a page plain, in place.
func (k ValueKey) Decrypt(ctx context.Context, page []*etcdapi.Entry) error {
	for _, entry := range page {
		if encrypted, found := bytes.CutPrefix(entry.Value, []byte(ownEncryption)); found {
			transformer, err := k.transformer()
			if err == nil {
				entry.Value, _, err = transformer.TransformFromStorage(ctx, encrypted, nil)
			}
			if err != nil {
				return fmt.Errorf("cannot decrypt %s: %w", entry.Key, err)
			}
		}
	}
	return nil
}

// Encrypt does to a page, in place, what the API server would do to it.
func (k ValueKey) Encrypt(ctx context.Context, page []*etcdapi.Entry) error {
	transformer, err := k.transformer()
	if err != nil {
		return err
	}
	for _, entry := range page {
		holds := func(resource schema.GroupVersionResource) bool {
			return bytes.HasPrefix(entry.Key, []byte(path.Join(resource.Group, resource.Resource)+"/"))
		}
		if !slices.ContainsFunc(manifests.EncryptedResources, holds) || bytes.HasPrefix(entry.Value, []byte(anyEncryption)) {
			continue
		}
		encrypted, err := transformer.TransformToStorage(ctx, entry.Value, nil)
		if err != nil {
			return err
		}
		entry.Value = append([]byte(ownEncryption), encrypted...)
	}
	return nil
}
