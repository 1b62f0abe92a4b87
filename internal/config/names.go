package config

import "slices"

// Name is a component's name, and that of its workload on the host.
type Name string

// The components.
const (
	NameEtcd                  Name = "etcd"
	NameAPIServer             Name = "karmada-apiserver"
	NameAggregatedAPIServer   Name = "karmada-aggregated-apiserver"
	NameKubeControllerManager Name = "kube-controller-manager"
	NameControllerManager     Name = "karmada-controller-manager"
	NameScheduler             Name = "karmada-scheduler"
	NameWebhook               Name = "karmada-webhook"
	NameDescheduler           Name = "karmada-descheduler"
	NameSearch                Name = "karmada-search"
	NameMetricsAdapter        Name = "karmada-metrics-adapter"
)

// The components that run once for each member that has one.
const (
	NameAgent     Name = "karmada-agent"
	NameEstimator Name = "karmada-scheduler-estimator"
)

// MemberComponentNames lists those two.
var MemberComponentNames = []Name{NameAgent, NameEstimator}

// ComponentNames lists every component of the control plane, installed or not.
var ComponentNames = []Name{
	NameEtcd, NameAPIServer, NameAggregatedAPIServer, NameKubeControllerManager, NameControllerManager,
	NameScheduler, NameWebhook, NameDescheduler, NameSearch, NameMetricsAdapter,
}

// Component returns the settings of one of ComponentNames or MemberComponentNames.
func (c *Config) Component(name Name) *Component {
	return map[Name]*Component{
		NameEtcd:                  &c.Etcd.Local.Component,
		NameAPIServer:             &c.Components.APIServer.Component,
		NameAggregatedAPIServer:   &c.Components.AggregatedAPIServer,
		NameKubeControllerManager: &c.Components.KubeControllerManager,
		NameControllerManager:     &c.Components.ControllerManager,
		NameScheduler:             &c.Components.Scheduler,
		NameWebhook:               &c.Components.Webhook,
		NameDescheduler:           &c.Components.Descheduler,
		NameSearch:                &c.Components.Search,
		NameMetricsAdapter:        &c.Components.MetricsAdapter,
		NameAgent:                 &c.Components.Agent,
		NameEstimator:             &c.Components.Estimator,
	}[name]
}

// componentKeys are the blocks of the config file that hold those settings.
var componentKeys = map[Name]string{
	NameEtcd:                  "etcd.local",
	NameAPIServer:             "components.karmadaAPIServer",
	NameAggregatedAPIServer:   "components.karmadaAggregatedAPIServer",
	NameKubeControllerManager: "components.kubeControllerManager",
	NameControllerManager:     "components.karmadaControllerManager",
	NameScheduler:             "components.karmadaScheduler",
	NameWebhook:               "components.karmadaWebhook",
	NameDescheduler:           "components.karmadaDescheduler",
	NameSearch:                "components.karmadaSearch",
	NameMetricsAdapter:        "components.karmadaMetricsAdapter",
	NameAgent:                 "components.karmadaAgent",
	NameEstimator:             "components.karmadaEstimator",
}

// Key is the block of the config file that holds a component's settings. It is empty for any other name.
func (n Name) Key() string { return componentKeys[n] }

func (n Name) setting(key, flagSuffix string) setting {
	return named(componentKeys[n]+"."+key, "--"+n.FlagPrefix()+flagSuffix)
}

// Enabled lists the components that this config installs.
func (c *Config) Enabled() []Name {
	return slices.DeleteFunc(slices.Clone(ComponentNames), func(name Name) bool {
		if addon, ok := name.Addon(); ok {
			return !slices.Contains(c.Addons, addon)
		}
		return name == NameEtcd && c.Etcd.IsExternal()
	})
}

// Addon is an optional component, as --addons names it.
type Addon string

// The addons.
const (
	Descheduler    Addon = "descheduler"
	Search         Addon = "search"
	MetricsAdapter Addon = "metrics-adapter"
)

// Addons lists every addon.
var Addons = []Addon{Descheduler, Search, MetricsAdapter}

// Addon returns the addon that a component is, if it is one.
func (n Name) Addon() (Addon, bool) {
	for _, addon := range Addons {
		if n == Name("karmada-"+addon) {
			return addon, true
		}
	}
	return "", false
}

// StorageMode is where a local etcd keeps its data.
type StorageMode string

// The storage modes, spelled as karmadactl does.
const (
	HostPath StorageMode = "hostPath"
	PVC      StorageMode = "PVC"
	EmptyDir StorageMode = "emptyDir"
)

// StorageModes lists every storage mode.
var StorageModes = []StorageMode{HostPath, PVC, EmptyDir}

// OrphanPolicy says what to do with etcd data whose keys are lost. Empty stops the install.
type OrphanPolicy string

// The choices for orphaned data.
const (
	ReuseOrphans OrphanPolicy = "reuse"
	WipeOrphans  OrphanPolicy = "wipe"
)

// Route is how images reach the nodes.
type Route string

// The routes.
const (
	RouteAuto     Route = "auto"
	RouteCRI      Route = "cri"
	RouteKindLoad Route = "kind-load"
	RouteKubelet  Route = "kubelet"
	RouteNone     Route = "none"
)

// Routes lists every route.
var Routes = []Route{RouteAuto, RouteCRI, RouteKindLoad, RouteKubelet, RouteNone}
