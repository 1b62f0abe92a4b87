package reconcile

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ApplyServices also learns the API's address, which its certificate must name.
func ApplyServices(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	others := slices.DeleteFunc(m.Services(), func(service kube.Object) bool { return service.GetName() == m.ServiceOf(config.NameAPIServer) })
	if err := run.Client.ApplyAll(ctx, append(others, m.Budgets()...)...); err != nil {
		return err
	}
	api := m.Service(config.NameAPIServer)
	nodePort, err := applyAPIService(ctx, run, api)
	if err != nil {
		return err
	}
	// If the user gave an address, the load balancer's is not used: one that came late would make a rerun restart the API server.
	balancer, settings := "", run.Config.Components.APIServer
	if api.Spec.Type == corev1.ServiceTypeLoadBalancer && settings.AdvertiseAddress+settings.AdvertiseURL == "" {
		if balancer, err = awaitBalancer(ctx, run, api, progress); err != nil {
			return err
		}
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Facts.NodePort, record.Facts.LoadBalancer = nodePort, balancer })
}

// applyAPIService returns the port of a NodePort Service. Where none is planned, that is the default if it is free, and else any.
func applyAPIService(ctx context.Context, run *controlplane.Locked, api *corev1.Service) (int32, error) {
	applyWith := func(port int32) (int32, error) {
		api.Spec.Ports[0].NodePort = port
		_, err := run.Client.Apply(ctx, api)
		return port, err
	}
	switch planned := api.Spec.Ports[0].NodePort; {
	case api.Spec.Type != corev1.ServiceTypeNodePort:
		_, err := applyWith(planned)
		return 0, err
	case planned != 0:
		return applyWith(planned)
	}
	if port, err := applyWith(config.DefaultPort); !apierrors.IsInvalid(err) {
		return port, err
	}
	if _, err := applyWith(0); err != nil {
		return 0, err
	}
	made, err := run.Client.CoreV1().Services(api.Namespace).Get(ctx, api.Name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return applyWith(made.Spec.Ports[0].NodePort) // takes ownership of the field now, so that a rerun has nothing to edit
}

// routeBeforeReady sets whether a component's Service routes to pods that are not ready. ApplyServices turns that off too.
func routeBeforeReady(ctx context.Context, run *controlplane.Locked, name config.Name, on bool) error {
	service := run.Manifests().Service(name)
	service.Spec.PublishNotReadyAddresses = service.Spec.PublishNotReadyAddresses || on
	_, err := run.Client.Apply(ctx, service)
	return err
}

func awaitBalancer(ctx context.Context, run *controlplane.Locked, api *corev1.Service, progress *engine.Progress) (address string, err error) {
	services := kube.Watch[*corev1.Service](ctx, run.Client.CoreV1().Services(api.Namespace), kube.Named(api.Name))
	err = kube.Until(ctx, func() (bool, error) {
		if service, found := services.Get(api.Namespace, api.Name); found && len(service.Status.LoadBalancer.Ingress) > 0 {
			address = cmp.Or(service.Status.LoadBalancer.Ingress[0].Hostname, service.Status.LoadBalancer.Ingress[0].IP)
		}
		if address == "" {
			progress.Report(engine.Status{
				Detail: "Service " + api.Name + " has no load balancer address yet",
				Hint: fault.CommandHint("If nothing on this host provides load balancers, use --karmada-apiserver-service-type NodePort. Otherwise see",
					run.Commands().Kubectl("describe", "service", api.Name)),
			})
		}
		return address != "", nil
	}, services)
	return address, err
}
