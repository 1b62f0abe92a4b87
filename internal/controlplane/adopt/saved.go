package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// savedSecret has the old install's objects from before the first change until the last.
const savedSecret, savedKey = "karmada-install-adoption", "objects.json"

// save also keeps each Secret that the new install writes over.
func save(ctx context.Context, run *controlplane.Locked, objects discover.Objects) error {
	var names []string
	for _, secret := range run.Manifests().Secrets() {
		names = append(names, secret.GetName())
	}
	if err := objects.AddSecrets(ctx, run.Client, names...); err != nil {
		return err
	}
	text, err := json.Marshal(objects)
	if err == nil {
		_, err = run.Client.Apply(ctx, &corev1.Secret{ObjectMeta: manifests.Meta(run.Config.Namespace(), savedSecret), Data: map[string][]byte{savedKey: text}})
	}
	return err
}

// saved returns nil once the Secret is deleted.
func saved(ctx context.Context, host *kube.Cluster, namespace string) (*discover.Karmada, error) {
	secret, err := host.CoreV1().Secrets(namespace).Get(ctx, savedSecret, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	var objects discover.Objects
	if err := json.Unmarshal(secret.Data[savedKey], &objects); err != nil {
		return nil, fmt.Errorf("cannot read Secret %s: %w", savedSecret, err)
	}
	return objects.Describe()
}

// WithOld gives a step the old install as it was. A run that has deleted those objects is past all such steps.
func WithOld(do func(context.Context, *controlplane.Locked, *discover.Karmada, *engine.Progress) error) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		old, err := saved(ctx, run.Client, run.Config.Namespace())
		if old == nil {
			return cmp.Or(err, engine.Skip("an earlier run did this"))
		}
		return do(ctx, run, old, progress)
	}
}
