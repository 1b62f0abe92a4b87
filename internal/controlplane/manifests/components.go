package manifests

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// component is all that differs between workloads. Everything else in this package is derived from it.
type component struct {
	program string
	flags   func(Builder) []string
	// files lists what the component needs beside its own certificate, by name in its Secret.
	files func(Builder) []file
	// Both ports are zero for a component with no Service.
	servicePort, podPort int32
	// metrics is zero where they are served on podPort.
	metrics     corev1.ContainerPort
	health      health
	cpu, memory string
	// electsLeader is set if the component holds a leader Lease of its own name.
	electsLeader bool
	// apis are the group versions that it adds to the Karmada API.
	apis []api
}

type health struct {
	scheme      corev1.URIScheme
	port        int32
	ready, live string
}

type api struct {
	group, version  string
	versionPriority int32
}

// securePort needs no privilege to bind.
const securePort = 8443

// searchProbeExcludes leaves out of a probe the hooks that list karmada-search's own API through
// the Karmada API server. They cannot finish until its Service has a ready pod.
const searchProbeExcludes = "exclude=poststarthook/start-karmada-informers&exclude=poststarthook/search-storage-cache-readiness" +
	"&exclude=poststarthook/start-karmada-search-controller&exclude=poststarthook/start-karmada-proxy-controller"

var components = map[config.Name]component{
	config.NameEtcd: {
		program: "/usr/local/bin/etcd", flags: Builder.etcdFlags, files: Builder.etcdFiles,
		metrics: corev1.ContainerPort{Name: MetricsPort.Name, ContainerPort: etcdMetricsPort},
		health:  health{corev1.URISchemeHTTP, etcdMetricsPort, "/readyz", "/livez"},
		cpu:     "100m", memory: "128Mi",
	},
	config.NameAPIServer: {
		program: "kube-apiserver", flags: Builder.apiServerFlags, files: Builder.apiServerFiles,
		servicePort: APIPort, podPort: APIPort,
		// Restarting the API server does not fix etcd.
		health: health{corev1.URISchemeHTTPS, APIPort, "/readyz", "/livez?exclude=etcd"},
		cpu:    "200m", memory: "384Mi",
	},
	config.NameAggregatedAPIServer: {
		program: "/bin/karmada-aggregated-apiserver", flags: Builder.etcdExtensionFlags, files: Builder.etcdExtensionFiles,
		servicePort: 443, podPort: securePort,
		health: health{corev1.URISchemeHTTPS, securePort, "/readyz", "/livez?exclude=etcd"},
		cpu:    "50m", memory: "64Mi",
		apis: []api{{"cluster.karmada.io", "v1alpha1", 10}},
	},
	config.NameKubeControllerManager: {
		program: "kube-controller-manager", flags: Builder.kubeControllerFlags, files: Builder.kubeControllerFiles,
		metrics: corev1.ContainerPort{Name: "https", ContainerPort: 10257},
		health:  health{corev1.URISchemeHTTPS, 10257, "/healthz", "/healthz"},
		cpu:     "50m", memory: "64Mi", electsLeader: true,
	},
	config.NameControllerManager: {
		program: "/bin/karmada-controller-manager", flags: Builder.controllerFlags,
		metrics: MetricsPort,
		health:  health{corev1.URISchemeHTTP, 10357, "/healthz", "/healthz"},
		cpu:     "100m", memory: "128Mi", electsLeader: true,
	},
	config.NameScheduler: {
		program: "/bin/karmada-scheduler", flags: Builder.schedulerFlags,
		metrics: MetricsPort,
		health:  health{corev1.URISchemeHTTP, 10351, "/healthz", "/healthz"},
		cpu:     "50m", memory: "64Mi", electsLeader: true,
	},
	config.NameWebhook: {
		program: "/bin/karmada-webhook", flags: Builder.webhookFlags,
		metrics:     MetricsPort,
		servicePort: 443, podPort: securePort,
		health: health{corev1.URISchemeHTTPS, securePort, "/readyz", "/readyz"},
		cpu:    "50m", memory: "64Mi",
	},
	config.NameDescheduler: {
		program: "/bin/karmada-descheduler", flags: Builder.estimatorClientFlags,
		metrics: MetricsPort,
		health:  health{corev1.URISchemeHTTP, 10358, "/healthz", "/healthz"},
		cpu:     "25m", memory: "64Mi", electsLeader: true,
	},
	config.NameSearch: {
		program: "/bin/karmada-search", flags: Builder.etcdExtensionFlags, files: Builder.etcdExtensionFiles,
		servicePort: 443, podPort: securePort,
		health: health{corev1.URISchemeHTTPS, securePort, "/readyz?" + searchProbeExcludes, "/livez?exclude=etcd&" + searchProbeExcludes},
		cpu:    "25m", memory: "64Mi",
		apis: []api{{"search.karmada.io", "v1alpha1", 10}},
	},
	config.NameMetricsAdapter: {
		program: "/bin/karmada-metrics-adapter", flags: Builder.extensionFlags, files: Builder.extensionFiles,
		metrics:     MetricsPort,
		servicePort: 443, podPort: securePort,
		health: health{corev1.URISchemeHTTPS, securePort, "/readyz", "/livez"},
		cpu:    "25m", memory: "64Mi",
		apis: []api{
			{"metrics.k8s.io", "v1beta1", 100},
			{"custom.metrics.k8s.io", "v1beta1", 100},
			{"custom.metrics.k8s.io", "v1beta2", 200},
		},
	},
}

// ElectsLeader reports whether a component proves that it works by holding a Lease of its own name inside Karmada.
// It does not if extra arguments turn the election off or move it.
func (b Builder) ElectsLeader(name config.Name) bool {
	return components[name].electsLeader && !slices.ContainsFunc(b.Config.Component(name).ExtraArgs, func(arg config.Arg) bool {
		return arg == config.Arg{Name: "leader-elect", Value: "false"} || strings.HasPrefix(arg.Name, "leader-elect-resource-name")
	})
}

// isClient reports whether a component is a client of the Karmada API.
func isClient(name config.Name) bool { return name != config.NameEtcd && name != config.NameAPIServer }

// Leaders names the components that elect one.
func (b Builder) Leaders() (leaders []string) {
	for _, name := range b.Config.Enabled() {
		if b.ElectsLeader(name) {
			leaders = append(leaders, string(name))
		}
	}
	return leaders
}
