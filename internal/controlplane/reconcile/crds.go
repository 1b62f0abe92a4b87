package reconcile

import (
	"context"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

type definition = apiextensionsv1.CustomResourceDefinition

// liveCRDs are the CRDs inside Karmada.
type liveCRDs struct{ *kube.WatchCache[*definition] }

// current also reports whether the CRD is as wanted.
func (live liveCRDs) current(wanted *definition) (*definition, bool) {
	found, ok := live.Get("", wanted.Name)
	return found, ok && found.Annotations[manifests.ChecksumAnnotation] == wanted.Annotations[manifests.ChecksumAnnotation]
}

// ApplyCRDs writes the CRDs that have changed, and waits until all are established.
func ApplyCRDs(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	restConfig := *karmada.REST
	restConfig.ContentType = runtime.ContentTypeProtobuf // the schemas are large
	client, err := apiextensions.NewForConfigAndClient(&restConfig, karmada.HTTP)
	if err != nil {
		return err
	}
	live := liveCRDs{kube.Watch[*definition](ctx, client.CustomResourceDefinitions(), kube.Selector{})}
	if err := kube.Synced(ctx, live); err != nil {
		return err
	}
	release, err := run.CRDs(ctx, progress.Emit)
	if err != nil {
		return err
	}
	var wanted, changed []*definition
	for _, released := range release.Definitions {
		crd, err := run.Manifests().CRD(released)
		if err != nil {
			return err
		}
		wanted = append(wanted, crd)
		if _, ok := live.current(crd); !ok {
			changed = append(changed, crd)
		}
	}
	err = kube.Parallel(ctx, changed, func(ctx context.Context, crd *definition) (err error) {
		// A create costs the server far less than an apply, which it must parse as YAML.
		found, _ := live.current(crd)
		if found == nil {
			_, err = client.CustomResourceDefinitions().Create(ctx, crd.DeepCopy(), metav1.CreateOptions{FieldManager: kube.FieldManager})
		}
		if found != nil || err != nil {
			_, err = karmada.Apply(ctx, crd)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := live.awaitEstablished(ctx, wanted, progress); err != nil {
		return err
	}
	return kube.Parallel(ctx, changed, func(ctx context.Context, crd *definition) error {
		warmUp(ctx, karmada, crd)
		return nil
	})
}

func (live liveCRDs) awaitEstablished(ctx context.Context, wanted []*definition, progress *engine.Progress) error {
	return kube.Until(ctx, func() (bool, error) {
		status := engine.Status{Desired: len(wanted)}
		for _, crd := range wanted {
			verdict := rollout.Verdict{Reason: "CRD " + crd.Name + " has not appeared yet"}
			if found, ok := live.current(crd); ok {
				verdict = rollout.JudgeCRD(found)
			}
			switch {
			case verdict.Failed:
				return false, fault.New("%s", verdict.Reason).Hintf("Remove the other CRD that has those names.")
			case verdict.Done:
				status.Ready++
			default:
				status.Detail = verdict.Reason
			}
		}
		progress.Report(status)
		return status.Ready == status.Desired, nil
	}, live)
}

// warmUp has the API server start its caches of Works and bindings, which it does at the first request. Otherwise that is the
// controller manager's watch, which is told to retry after a second. The answer does not matter.
func warmUp(ctx context.Context, karmada *kube.Cluster, crd *definition) {
	if version, err := apihelpers.GetCRDStorageVersion(crd); err == nil && crd.Spec.Group == workv1alpha2.GroupName {
		karmada.Discovery().RESTClient().Get().AbsPath("/apis", crd.Spec.Group, version, crd.Spec.Names.Plural).Param("limit", "1").MaxRetries(0).Do(ctx)
	}
}
