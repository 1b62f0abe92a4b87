package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// setup is the form that fills in an install's settings.
type setup struct {
	form
	answers
	facts Facts
	// existing is the install being changed, or the zero value.
	existing Install
}

// setup returns the form for a new install, or for changing one, with the answers given earlier.
func (c *cluster) setup(w *wizard, existing *Install) *setup {
	key, base := "", c.facts.Settings
	if existing != nil {
		key, base = existing.Namespace, existing.Settings
	}
	if c.setups[key] == nil {
		s := &setup{answers: answersOf(base), facts: c.facts}
		if existing != nil {
			s.existing = *existing
		}
		s.form = form{wizard: w, header: theme.Frame{Target: c.label(), Stages: theme.WizardStages, At: atSetup}}
		s.questions = slices.Concat(s.memberQuestions(base.HostCluster), s.sizeQuestions(existing == nil),
			s.storageQuestions(), s.accessQuestions(), s.imageQuestions(), s.otherQuestions())
		s.finish = func() tea.Cmd {
			settings := s.applyTo(base)
			if s.keepsEtcdMembers() {
				settings.Etcd.Local.Replicas = base.Etcd.Local.Replicas
			}
			return w.open(&review{wizard: w, cluster: c, settings: settings, existing: existing != nil})
		}
		c.setups[key] = s
	}
	return c.setups[key]
}

func (s *setup) isCustom() bool { return s.preset == presetCustom }

// memberQuestions are asked only if the host is a kind cluster.
func (s *setup) memberQuestions(host config.HostCluster) []*question {
	if !host.Kind {
		return nil
	}
	return []*question{{
		label: "Members", title: "How many member clusters?", value: &s.kindMembers,
		help: "Each member is a new kind cluster that is joined to Karmada. Existing members are kept.",
		options: including([]option{
			{"0", "None", "Join your own clusters later"},
			{"1", "One", "member1"},
			{"2", "Two", "member1 and member2: enough to try propagation"},
			{"3", "Three", "member1, member2 and member3"},
		}, s.kindMembers, s.kindMembers),
	}}
}

func (s *setup) sizeQuestions(isNew bool) []*question {
	production := "Three replicas of each component"
	if err := s.checkNodesFor(productionReplicas); err != nil && s.storage != storageExternal && !s.keepsEtcdMembers() {
		production = "Cannot work: " + err.Error()
	} else if s.facts.Nodes < productionReplicas {
		production += ", on only " + fault.Counted(s.facts.Nodes, "node")
	}
	return []*question{{
		label: "Preset", title: "What is this Karmada for?", value: &s.preset,
		options: []option{
			{presetTry, "Try it out", "One replica of each component"},
			{presetProduction, "Production", production},
			{presetCustom, "Custom", "Also asks for namespace, replicas, pull route and timeout"},
		},
	}, {
		label: "Namespace", title: "Which namespace?", value: &s.namespace, when: func() bool { return s.isCustom() && isNew },
		check: checkWith(func(c *config.Config, typed string) { c.Components.APIServer.Networking.Namespace = typed }),
	}, {
		label: "Replicas", title: "How many replicas of each component?", value: &s.replicas, when: s.isCustom,
		check: func(typed string) error { _, err := parseReplicas(typed); return err },
	}, {
		label: "etcd members", title: "How many etcd members?", help: "Use an odd number. Three members tolerate one failure, and five tolerate two.",
		value: &s.etcdReplicas, when: func() bool { return s.isCustom() && s.storage != storageExternal && !s.keepsEtcdMembers() },
		check: func(typed string) error {
			replicas, err := parseReplicas(typed)
			if err != nil {
				return err
			}
			return cmp.Or(checkWith(func(c *config.Config, _ string) { c.Etcd.Local.Replicas = replicas })(typed), s.checkNodesFor(replicas))
		},
	}, {
		label: "Version", title: "Which Karmada version?", help: "Use a release tag. Supported versions: " + config.SupportedVersions + ".",
		value: &s.version, when: func() bool { return !s.existing.Verified }, check: checkVersion,
	}}
}

// checkNodesFor says why so many etcd members would not start. A user whose cluster will grow ignores the check of nodes.
func (s *setup) checkNodesFor(members int32) error {
	settings := s.facts.Settings
	nodes := max(s.facts.Nodes, 1+int(settings.HostCluster.KindWorkers))
	if int(members) <= nodes || slices.Contains(settings.IgnoreChecks, "nodes") {
		return nil
	}
	return fmt.Errorf("%d etcd members need a node each, and there %s", members, map[bool]string{true: "is one", false: fmt.Sprint("are ", nodes)}[nodes == 1])
}

func (s *setup) choosesStorage() bool { return !s.existing.HoldsData && s.storage != storageExternal }

// keepsEtcdMembers is true where a resize would lose the data.
func (s *setup) keepsEtcdMembers() bool {
	return s.existing.HoldsData && s.storage == string(config.EmptyDir)
}

func (s *setup) storageQuestions() []*question {
	var options []option
	for _, class := range s.facts.StorageClasses {
		note := text.Line(class.Provisioner)
		if class.Default {
			note = "Default" + theme.Dot + note
		}
		options = append(options, option{storageVolume + class.Name, "StorageClass " + text.Line(class.Name), note})
	}
	help := "Changing it later needs a backup and a restore."
	if options == nil {
		help += " No StorageClass was found in the cluster."
	}
	options = append(options,
		option{string(config.HostPath), "Node directory (hostPath)", "Data is lost if the node is lost"},
		option{string(config.EmptyDir), "Temporary (emptyDir)", "Data is lost if the pod is deleted"})
	return []*question{{
		label: "Storage", title: "Where does etcd keep Karmada's data?", help: help,
		value: &s.storage, when: s.choosesStorage,
		options: including(options, s.storage, "StorageClass "+cmp.Or(strings.TrimPrefix(s.storage, storageVolume), "(default)")),
	}, {
		label: "Volume size", title: "How large is each etcd volume?", value: &s.volumeSize,
		when: func() bool { return s.isCustom() && s.choosesStorage() && strings.HasPrefix(s.storage, storageVolume) },
		check: checkWith(func(c *config.Config, typed string) {
			c.Etcd.Local.StorageMode, c.Etcd.Local.StorageClass, c.Etcd.Local.PVCSize = config.PVC, "any", typed
		}),
	}}
}

func (s *setup) accessQuestions() []*question {
	balancer := "No Service in this cluster has a load balancer yet"
	if s.facts.LoadBalancers {
		balancer = "This cluster provides load balancers"
	}
	return []*question{{
		label: "API access", title: "How will you reach the Karmada API?", help: "This becomes the address in the kubeconfig.", value: &s.access,
		options: including([]option{
			{string(corev1.ServiceTypeNodePort), "NodePort", "A port on a node's address"},
			{string(corev1.ServiceTypeLoadBalancer), "LoadBalancer", balancer},
			{accessURL, "Custom URL", "For a proxy or NAT in front of the Service"},
		}, s.access, s.access),
	}, {
		label: "URL", title: "Which URL?", help: "For example, https://karmada.example.com:443. Its host name is added to the certificate.",
		value: &s.url, when: func() bool { return s.access == accessURL },
		check: checkWith(func(c *config.Config, typed string) { c.Components.APIServer.AdvertiseURL = typed }),
	}}
}

func (s *setup) imageQuestions() []*question {
	return []*question{{
		label: "Images", title: "Where do the images come from?", value: &s.source,
		options: []option{
			{sourcePublic, "Public registries", "docker.io and registry.k8s.io"},
			{sourceChina, "Mirror in China", "Aliyun for etcd and Kubernetes, docker.io for the rest"},
			{sourcePrivate, "Private registry", "One registry that has all the images"},
			{sourceBundle, "Offline bundle", "A file from: karmada-install images save"},
		},
	}, {
		label: "Registry", title: "Which registry?", help: "A host with an optional path, such as registry.example.com/karmada.",
		value: &s.registry, when: func() bool { return s.source == sourcePrivate },
		check: checkWith(func(c *config.Config, typed string) { c.Images.PrivateRegistry.Registry = typed }),
	}, {
		label: "Bundle", title: "Which bundle file?", value: &s.bundle, when: func() bool { return s.source == sourceBundle }, isPath: true, check: checkFile,
	}, {
		label: "Pull route", title: "How do images reach the nodes?", value: &s.route, when: s.isCustom,
		options: []option{
			{string(config.RouteAuto), "auto", "The best route that the cluster allows"},
			{string(config.RouteCRI), "cri", "Through each node's container runtime"},
			{string(config.RouteKindLoad), "kind-load", "From this machine into the kind nodes"},
			{string(config.RouteKubelet), "kubelet", "With unprivileged pods; shows no download progress"},
			{string(config.RouteNone), "none", "No pull phase; images are pulled when the pods start"},
		},
	}}
}

func (s *setup) otherQuestions() []*question {
	return []*question{{
		label: "Addons", title: "Any addons?", help: "They can also be added later.", values: &s.addons,
		options: []option{
			{string(config.Descheduler), "descheduler", "Moves replicas that a member cannot schedule"},
			{string(config.Search), "search", "Queries resources across members"},
			{string(config.MetricsAdapter), "metrics-adapter", "Provides member metrics to FederatedHPA"},
		},
	}, {
		label: "Failover", title: "Should workloads move off a member that is down?", value: &s.failover,
		help:    "It applies to your own policies, and to what you place with failover. What holds data never moves.",
		when:    func() bool { return s.preset != presetTry || s.existing.HoldsData },
		options: []option{{"false", "No", "They wait until it is back"}, {"true", "Yes", "They start on the other members"}},
	}, {
		label: "Timeout", title: "How long may each step take?", help: "Seconds, or a duration such as 5m. 0 means no timeout. Image pulls never time out.",
		value: &s.timeout, when: s.isCustom, check: func(typed string) error { return new(config.Timeout).Set(typed) },
	}}
}

// including adds an option for a value from a flag or a file, if the wizard does not offer that value.
func including(options []option, value, label string) []option {
	if slices.ContainsFunc(options, func(o option) bool { return o.value == value }) {
		return options
	}
	return append([]option{{value, text.Line(label), "From your settings"}}, options...)
}
