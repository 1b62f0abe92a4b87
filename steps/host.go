package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/pki"
	"github.com/karmada-install/karmada-install/internal/plan"
	"github.com/karmada-install/karmada-install/internal/run"
	"github.com/karmada-install/karmada-install/internal/state"
)

// This file holds the steps that put objects on the host.

// applyServices also learns the API's address, which its certificate must name.
func (s *session) applyServices(ctx context.Context, progress *run.Progress) error {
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

func (s *session) awaitBalancer(ctx context.Context, api *corev1.Service, progress *run.Progress) (address string, err error) {
	services := kube.Watch[*corev1.Service](ctx, s.host.CoreV1().Services(api.Namespace), kube.Named(api.Name))
	err = kube.Until(ctx, func() (bool, error) {
		if service, found := services.Get(api.Namespace, api.Name); found && len(service.Status.LoadBalancer.Ingress) > 0 {
			address = cmp.Or(service.Status.LoadBalancer.Ingress[0].Hostname, service.Status.LoadBalancer.Ingress[0].IP)
		}
		if address == "" {
			progress.Report(run.Status{
				Detail: "Service " + api.Name + " has no load balancer address yet",
				Hint:   "If nothing on this host provides load balancers, use --karmada-apiserver-service-type NodePort. Else see: kubectl -n " + api.Namespace + " describe service " + api.Name,
			})
		}
		return address != "", nil
	}, services)
	return address, err
}

func (s *session) issueCertificates(ctx context.Context, _ *run.Progress) (err error) {
	p := s.plan()
	before := p.Keys
	if p.Keys, err = before.WithLeaves(p.Leaves(), s.renewing, s.config.Certificates.ValidityPeriod.Duration, time.Now()); err != nil {
		return err
	}
	// Stored before any pod can use them, so that a rerun finds the same ones.
	if !reflect.DeepEqual(before, p.Keys) {
		if err := state.SaveKeys(ctx, s.host, s.config.Namespace(), p.Keys); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.keys = p.Keys
	s.mu.Unlock()
	if err := s.host.ApplyAll(ctx, p.Secrets()...); err != nil {
		return err
	}
	if etcd := pki.Name(config.NameEtcd); before[etcd].Fingerprint() != p.Keys[etcd].Fingerprint() {
		if err := s.refreshEtcdFiles(ctx, p.Keys[etcd].Fingerprint()); err != nil {
			return err
		}
	}
	if s.karmada, err = state.Karmada(s.host, p); err != nil {
		return err
	}
	s.karmada, err = s.karmada.Patient()
	return err
}

// refreshEtcdFiles touches etcd's pods, which makes their kubelets update the mounted Secret now and not within a minute or two.
func (s *session) refreshEtcdFiles(ctx context.Context, fingerprint string) error {
	etcd, _ := s.observer.Workload(stepEtcd)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, plan.SecretsAnnotation, fingerprint)
	for _, pod := range slices.Concat(etcd.Current, etcd.Old) {
		_, err := s.host.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (s *session) rollOutAddon(name config.Name) stepFunc {
	return func(ctx context.Context, progress *run.Progress) error {
		if err := s.observer.Rollout(ctx, s.plan().Workload(name), progress); err != nil {
			return err
		}
		return s.registerAPIs(name)(ctx, progress)
	}
}

// prune removes what an earlier config wanted and this one does not: addons, budgets and the Services of etcd members.
func (s *session) prune(ctx context.Context, _ *run.Progress) error {
	p := s.plan()
	wanted := map[string]bool{}
	for _, object := range p.HostObjects() {
		manifest, err := kube.Manifest(object)
		if err != nil {
			return err
		}
		wanted[manifest.GetKind()+"/"+manifest.GetName()] = true
	}
	present, err := s.host.Inventory(ctx, s.config.Namespace(), plan.Ours, kube.Deployments, kube.Services, kube.Budgets, kube.Secrets)
	if err != nil {
		return err
	}
	pruned := false
	for _, object := range present {
		owner := config.Name(object.Labels[plan.ComponentLabel])
		if wanted[object.Kind+"/"+object.Name] || !slices.Contains(config.ComponentNames, owner) {
			continue
		}
		if object.Kind == kube.Deployments.Name { // an APIService without its backend breaks discovery for all of Karmada
			if err := deleteAll(ctx, s.karmada, append(p.APIServices(owner), p.BackendService(owner))); err != nil {
				return err
			}
		}
		if err := s.host.Delete(ctx, object); err != nil {
			return err
		}
		pruned = true
	}
	if !pruned {
		return run.Skip("none")
	}
	return nil
}

func deleteAll[T kube.Object](ctx context.Context, cluster *kube.Cluster, objects []T) error {
	for _, object := range objects {
		if err := cluster.Delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// tryAddress never fails: the install works without the address, and the summary says what to do.
func (s *session) tryAddress(ctx context.Context, _ *run.Progress) error {
	p := s.plan()
	if p.Endpoint() == p.InternalEndpoint() {
		s.unreachable = errors.New("a ClusterIP Service is for pods of the host")
		return run.Skip("only inside the host")
	}
	// kube-proxy takes a moment to route to a new pod.
	trying, cancel := context.WithTimeout(ctx, min(3*time.Second, cmp.Or(s.config.Timeout.Duration()/2, time.Hour)))
	defer cancel()
	for s.unreachable = state.Probe(trying, p); s.unreachable != nil; {
		select {
		case <-trying.Done():
			return cmp.Or(ctx.Err(), run.Skip("not reachable from this machine"))
		case <-time.After(250 * time.Millisecond):
		}
		if err := state.Probe(trying, p); err == nil || trying.Err() == nil {
			s.unreachable = err
		}
	}
	return nil
}
