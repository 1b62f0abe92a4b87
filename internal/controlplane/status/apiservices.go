package status

import (
	"context"
	"encoding/json"

	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// deadAPIServices says why each is not available. It leaves out those of the install's components, which have checks of their own.
func deadAPIServices(ctx context.Context, karmada *kube.Cluster, p manifests.Builder) (dead map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var list apiregistrationv1.APIServiceList
	answer, err := karmada.Discovery().RESTClient().Get().AbsPath("/apis", apiregistrationv1.SchemeGroupVersion.String(), "apiservices").Do(ctx).Raw()
	if err != nil || json.Unmarshal(answer, &list) != nil {
		return nil // other checks report an API that does not answer
	}
	dead = map[string]string{}
	for _, service := range list.Items {
		for _, condition := range service.Status.Conditions {
			if service.Spec.Service != nil && condition.Type == apiregistrationv1.Available && condition.Status != apiregistrationv1.ConditionTrue {
				dead[service.Name] = condition.Message
			}
		}
	}
	for _, name := range p.Config.Enabled() {
		for _, own := range p.APIServices(name) {
			delete(dead, own.GetName())
		}
	}
	return dead
}
