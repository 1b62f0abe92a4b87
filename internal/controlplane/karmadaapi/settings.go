package karmadaapi

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file gives a command that has only Karmada's kubeconfig the install's version and settings.

const settingsName, settingsKey = "karmada-install-settings", "settings.json"

// PublishSettings copies the settings that the host stores into Karmada.
func PublishSettings(ctx context.Context, karmada *kube.Cluster, c *config.Config) error {
	text, _ := json.Marshal(c.Lasting()) // a Config holds only what JSON can carry
	_, err := karmada.Apply(ctx, &corev1.ConfigMap{
		ObjectMeta: manifests.Meta(metav1.NamespaceSystem, settingsName), Data: map[string]string{settingsKey: string(text)},
	})
	return err
}

// PublishedSettings returns the defaults for a Karmada that has none, such as one that another tool has installed.
func PublishedSettings(ctx context.Context, karmada *kube.Cluster) (settings config.Config, found bool, err error) {
	settings = config.Default()
	published, err := karmada.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, settingsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return settings, false, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(published.Data[settingsKey]), &settings)
	}
	if err != nil {
		return settings, false, fault.Refusef("cannot read ConfigMap %s/%s in Karmada: %s", metav1.NamespaceSystem, settingsName, fault.Reason(err))
	}
	return settings, true, nil
}
