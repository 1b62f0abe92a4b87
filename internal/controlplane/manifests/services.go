package manifests

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Services lists the host's Services. They go first, so that no pod caches a failed lookup of one.
func (b Builder) Services() []kube.Object {
	var services []kube.Object
	for _, name := range b.Config.Enabled() {
		switch {
		case name == config.NameEtcd:
			services = append(services, b.etcdServices()...)
		case components[name].servicePort != 0:
			services = append(services, b.Service(name))
		}
	}
	return services
}

// Service is the Service of a component that serves requests.
func (b Builder) Service(name config.Name) *corev1.Service {
	c := components[name]
	service := &corev1.Service{
		ObjectMeta: b.meta(b.ServiceOf(name), name),
		Spec: corev1.ServiceSpec{
			Type:     corev1.ServiceTypeClusterIP,
			Selector: selector(name),
			Ports:    []corev1.ServicePort{servicePort("https", c.servicePort, c.podPort)},
		},
	}
	if name == config.NameAPIServer {
		api := b.Config.Components.APIServer
		service.Annotations, service.Spec.Type = api.ServiceAnnotations, api.ServiceType
		switch api.ServiceType {
		case corev1.ServiceTypeNodePort:
			service.Spec.Ports[0].NodePort = b.NodePort()
		case corev1.ServiceTypeLoadBalancer:
			service.Spec.Ports[0].NodePort = api.Networking.Port
			if api.LoadBalancerClass != "" {
				service.Spec.LoadBalancerClass = &api.LoadBalancerClass
			}
		}
	}
	return patched(b, service)
}

func servicePort(name string, port, target int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(target)}
}
