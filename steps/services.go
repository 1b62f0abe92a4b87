package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// applyServices also learns the API's address, which its certificate must name.
func (s *session) applyServices(ctx context.Context, progress *engine.Progress) error {
	p := s.plan()
	others := slices.DeleteFunc(p.Services(), func(service kube.Object) bool { return service.GetName() == stepAPIServer })
	if err := s.host.ApplyAll(ctx, append(others, p.Budgets()...)...); err != nil {
		return err
	}
	api := p.Service(config.NameAPIServer)
	nodePort, err := s.applyAPIService(ctx, api)
	if err != nil {
		return err
	}
	// Beside a given address we neither wait for the balancer's nor use it: a late one would make a rerun restart the API server.
	balancer, settings := "", s.config.Components.APIServer
	if api.Spec.Type == corev1.ServiceTypeLoadBalancer && settings.AdvertiseAddress+settings.AdvertiseURL == "" {
		if balancer, err = s.awaitBalancer(ctx, api, progress); err != nil {
			return err
		}
	}
	return s.remember(ctx, func(record *state.State) { record.Facts.NodePort, record.Facts.LoadBalancer = nodePort, balancer })
}

// applyAPIService returns the port of a NodePort Service. Where none is planned, that is the default if it is free, and else any.
func (s *session) applyAPIService(ctx context.Context, api *corev1.Service) (int32, error) {
	applyWith := func(port int32) (int32, error) {
		api.Spec.Ports[0].NodePort = port
		_, err := s.host.Apply(ctx, api)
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
	made, err := s.host.CoreV1().Services(api.Namespace).Get(ctx, api.Name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return applyWith(made.Spec.Ports[0].NodePort) // claims the field now, so that a rerun has nothing to edit
}

func (s *session) awaitBalancer(ctx context.Context, api *corev1.Service, progress *engine.Progress) (address string, err error) {
	services := kube.Watch[*corev1.Service](ctx, s.host.CoreV1().Services(api.Namespace), kube.Named(api.Name))
	err = kube.Until(ctx, func() (bool, error) {
		if service, found := services.Get(api.Namespace, api.Name); found && len(service.Status.LoadBalancer.Ingress) > 0 {
			address = cmp.Or(service.Status.LoadBalancer.Ingress[0].Hostname, service.Status.LoadBalancer.Ingress[0].IP)
		}
		if address == "" {
			progress.Report(engine.Status{
				Detail: "Service " + api.Name + " has no load balancer address yet",
				Hint: fault.CommandHint("If nothing on this host provides load balancers, use --karmada-apiserver-service-type NodePort. Else see",
					s.commands().Kubectl("describe", "service", api.Name)),
			})
		}
		return address != "", nil
	}, services)
	return address, err
}

// tryAddress never fails: the install works without the address, and the summary says what to do.
func (s *session) tryAddress(ctx context.Context, _ *engine.Progress) error {
	p := s.plan()
	if p.Endpoint() == p.InternalEndpoint() {
		s.unreachable = errors.New("a ClusterIP Service is for pods of the host")
		return engine.Skip("only inside the host")
	}
	// kube-proxy takes a moment to route to a new pod, and longer if it is starting too. A port that kind maps is sure to work in the end.
	patience := 3 * time.Second
	if s.config.HostCluster.Kind && kube.IsLocal(p.Endpoint()) {
		patience = time.Minute
	}
	trying, cancel := context.WithTimeout(ctx, min(patience, cmp.Or(s.config.Timeout.Duration()/2, time.Hour)))
	defer cancel()
	for s.unreachable = karmadaapi.Probe(trying, p); s.unreachable != nil; {
		select {
		case <-trying.Done():
			return cmp.Or(ctx.Err(), engine.Skip("not reachable from this machine"))
		case <-time.After(250 * time.Millisecond):
		}
		if err := karmadaapi.Probe(trying, p); err == nil || trying.Err() == nil {
			s.unreachable = err
		}
	}
	return nil
}
