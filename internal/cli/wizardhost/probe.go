package wizardhost

import (
	"context"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// SignIn makes one request with no time limit. client-go keeps the plugin's answer for all later clients.
func (h *Host) SignIn(ctx context.Context, name string) error {
	cluster, err := h.connect(ctx, name)
	if err != nil {
		return err
	}
	if err := cluster.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return kube.Unreachable(cluster, err)
	}
	h.signedIn.Store(name, true)
	return nil
}

func (h *Host) Probe(ctx context.Context, name string) (wizard.Facts, error) {
	cluster, err := h.connect(ctx, name)
	if err != nil {
		return wizard.Facts{}, err
	}
	if _, signedIn := h.signedIn.Load(name); cluster.REST.ExecProvider != nil && !signedIn {
		return probeAnonymously(ctx, cluster)
	}
	survey, err := preflight.Survey(ctx, cluster, h.given.Namespace())
	if err != nil {
		return wizard.Facts{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	facts := wizard.Facts{Version: "v" + survey.Version.String(), Nodes: len(survey.Nodes), LoadBalancers: hasLoadBalancers(ctx, cluster)}
	for _, class := range survey.StorageClasses {
		facts.StorageClasses = append(facts.StorageClasses, wizard.StorageClass{
			Name: class.Name, Provisioner: class.Provisioner, Default: class.Name == survey.DefaultStorageClass(),
		})
	}
	if facts.Settings, err = h.resolve(nil, func(c *config.Config) { survey.ChooseStorage(ctx, cluster, c) }); err != nil {
		return facts, err
	}
	h.setTarget(&facts.Settings, name)
	return facts, h.findInstalls(ctx, cluster, &facts)
}

// probeAnonymously leaves a credential plugin alone, which might prompt or open a browser, for each of fifty contexts.
func probeAnonymously(ctx context.Context, cluster *kube.Cluster) (wizard.Facts, error) {
	facts := wizard.Facts{Login: filepath.Base(cluster.REST.ExecProvider.Command)}
	anonymous, err := kube.New(rest.AnonymousClientConfig(cluster.REST))
	if err != nil {
		return facts, err
	}
	anonymous.Context = cluster.Context
	facts.Version, err = preflight.PublicVersion(ctx, anonymous)
	return facts, err
}

// The lists below only inform the wizard, so one that the user may not read counts as empty.

func hasLoadBalancers(ctx context.Context, cluster *kube.Cluster) bool {
	services, err := cluster.CoreV1().Services("").List(ctx, metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer", Limit: 50})
	return err == nil && slices.ContainsFunc(services.Items, func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 })
}

func (h *Host) findInstalls(ctx context.Context, cluster *kube.Cluster, facts *wizard.Facts) error {
	for _, namespace := range sets.List(sets.New(discover.Namespaces(ctx, cluster)...).Insert(h.given.Namespace())) {
		if err := h.addInstall(ctx, cluster, namespace, facts); err != nil && namespace == h.given.Namespace() {
			return err
		}
	}
	return nil
}

// addForeign leaves out a Karmada that cannot be read, or that shares its namespace with another.
func addForeign(ctx context.Context, cluster *kube.Cluster, namespace string, facts *wizard.Facts) {
	if !discover.HasForeign(ctx, cluster, namespace) {
		return
	}
	if found, err := discover.Find(ctx, cluster, namespace); err == nil {
		settings := facts.Settings.Clone()
		settings.Components.APIServer.Networking.Namespace = namespace
		facts.Installs = append(facts.Installs, wizard.Install{
			Namespace: namespace, Version: config.TagOf(found.Record.Config.Image(config.NameControllerManager)), Owner: found.Owner.String(),
			Settings: settings, Verified: true, HoldsData: true, Workloads: workloadsOf(ctx, cluster, found.Manifests),
		})
	}
}

func (h *Host) addInstall(ctx context.Context, cluster *kube.Cluster, namespace string, facts *wizard.Facts) error {
	stored, err := controlplane.LoadState(ctx, cluster, namespace)
	if stored == nil {
		addForeign(ctx, cluster, namespace, facts)
		return err
	}
	settings, err := h.resolve(stored, nil)
	if err != nil {
		return err
	}
	h.setTarget(&settings, cluster.Context)
	settings.Components.APIServer.Networking.Namespace = namespace
	if stored.Status == state.Uninstalled {
		if namespace == h.given.Namespace() {
			facts.Settings = settings // so that the default answers find the kept data again
		}
		return nil
	}
	facts.Installs = append(facts.Installs, wizard.Install{
		Namespace: namespace, Version: stored.Config.KarmadaVersion, Settings: settings,
		Verified: stored.Status == state.Verified, HoldsData: stored.HoldsData, Workloads: workloadsOf(ctx, cluster, discover.Own(stored, nil).Manifests),
	})
	return nil
}

func workloadsOf(ctx context.Context, cluster *kube.Cluster, m manifests.Builder) (workloads []wizard.Workload) {
	components, _ := status.NewMonitor(ctx, cluster, m.Config.Namespace()).Components(ctx, m)
	for _, component := range components {
		workloads = append(workloads, wizard.Workload{Name: component.Name, Ready: component.Ready, Desired: max(component.Desired, 1)})
	}
	return workloads
}
