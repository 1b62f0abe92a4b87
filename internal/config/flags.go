package config

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Flags returns the flags of an install, bound to c and with c's values as defaults.
// They include every flag of karmadactl init, except the three that select the cluster and --config.
func (c *Config) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("install", pflag.ContinueOnError)
	flags.SortFlags = false
	b := binder{flags}

	b.text(&c.KarmadaVersion, "karmada-version", "Karmada release tag, used exactly as given")
	flags.Var(list(&c.Addons), "addons", "optional components: descheduler, search, metrics-adapter")
	flags.Var(gates(&c.FeatureGates), "feature-gates", "Karmada's feature gates, for every component that has them, as Name=true")
	flags.BoolVar(&c.Failover.Enabled, "failover", c.Failover.Enabled, "let workloads move off a member that is down")
	flags.Var(&c.Failover.After, "failover-after", "how long a member may be down before its workloads move (default 5m)")
	flags.Var(list(&c.Backup.Recipients), "backup-recipients", "age public keys (age1...) that every backup is encrypted to")
	flags.Var(&c.Backup.MaxAge, "backup-max-age", "how old the last backup may be before status has a problem, such as 26h")
	c.HostCluster.bindKind(b)
	b.text(&c.CRDs, "crds", "URL or file of crds.tar.gz (default: that of the release)")
	flags.StringVarP(&c.DataPath, "karmada-data", "d", c.DataPath, "directory for the admin kubeconfig (default ~/.karmada/<context>/<namespace>)")
	b.text(&c.PKIPath, "karmada-pki", "also write the certificates to this directory; CA keys stay in the cluster")
	flags.Var(&c.Timeout, "wait-component-ready-timeout", "time limit of each step, in seconds or as a duration; 0 waits forever")
	b.text(&c.HostCluster.Domain, "host-cluster-domain", "the host's DNS domain (default: detected)")
	flags.Var(list(&c.IgnoreChecks), "ignore-checks", "preflight checks whose findings should only warn")

	c.Images.bind(b)
	c.Components.APIServer.bind(b)
	c.Certificates.bind(b)
	c.Etcd.bind(b)
	// Before the components' own flags, so that those override it.
	flags.Var(&priorityClassValue{config: c}, "priority-class", "priority class of every component; empty means none")
	for _, name := range ComponentNames {
		c.Component(name).bind(b, name)
	}
	return flags
}

type binder struct{ *pflag.FlagSet }

func (b binder) text(field *string, name, usage string) { b.StringVar(field, name, *field, usage) }

func (i *Images) bind(b binder) {
	b.text((*string)(&i.PullVia), "pull-via", "how images reach the nodes: auto, cri, kind-load, kubelet or none")
	b.text(&i.Bundle, "bundle", "install offline from a file that 'images save' wrote")
	b.text(&i.CRISocket, "cri-socket", "the container runtime's socket, when run on the node itself")
	b.text(&i.RelayImage, "relay-image", "image with BusyBox nc for the pod that relays a node's runtime socket")
	b.text(&i.PrivateRegistry.Registry, "private-image-registry", "registry that holds all images")
	b.text(&i.KubeRegistry, "kube-image-registry", "registry of the Kubernetes and etcd images")
	b.text(&i.KubeMirrorCountry, "kube-image-mirror-country", "use a country's mirror of those images: cn")
	b.text(&i.KubeTag, "kube-image-tag", "Kubernetes version of the control plane (default: what the Karmada release uses)")
	b.text((*string)(&i.PullPolicy), "image-pull-policy", "Always, IfNotPresent or Never")
	b.Var(list(&i.PullSecrets), "image-pull-secrets", "pull Secrets that exist in the install's namespace")
}

func (a *APIServer) bind(b binder) {
	b.text((*string)(&a.ServiceType), "karmada-apiserver-service-type", "how the API is exposed: NodePort, LoadBalancer or ClusterIP")
	b.Int32VarP(&a.Networking.Port, "port", "p", a.Networking.Port,
		"NodePort of the API (default 32443, or any free port if another install made by karmada-install uses that)")
	b.text(&a.AdvertiseAddress, "karmada-apiserver-advertise-address", "host or IP to write in the kubeconfig (default: a node's, or the load balancer's)")
	b.text(&a.AdvertiseURL, "karmada-apiserver-advertise-url", "whole https URL to write in the kubeconfig, for NAT or a proxy")
	b.Var(pairs(&a.ServiceAnnotations), "karmada-apiserver-service-annotations", "annotations of the API's Service")
}

func (c *Certificates) bind(b binder) {
	b.Var(list(&c.ExternalIP), "cert-external-ip", "more IP addresses for the API's certificate")
	b.Var(list(&c.ExternalDNS), "cert-external-dns", "more DNS names for the API's certificate")
	b.Var(&c.ValidityPeriod, "cert-validity-period", "lifetime of issued certificates, such as 8760h or 365d")
	b.text(&c.CACertFile, "ca-cert-file", "your own CA's certificate, with --ca-key-file")
	b.text(&c.CAKeyFile, "ca-key-file", "your own CA's key, with --ca-cert-file")
}

func (e *Etcd) bind(b binder) {
	local, external := &e.Local, &e.External
	b.text((*string)(&local.StorageMode), "etcd-storage-mode", "hostPath, PVC or emptyDir; a new install on a cloud with a default StorageClass gets PVC")
	b.text(&local.DataPath, "etcd-data", "etcd's directory on its node, with hostPath (default /var/lib/karmada-etcd-<namespace>)")
	b.Var(pairs(&local.NodeSelectorLabels), "etcd-node-selector-labels", "labels of the nodes that etcd may use")
	b.text(&local.StorageClass, "storage-classes-name", "StorageClass of etcd's claims, with PVC (default: the cluster's default)")
	b.text(&local.PVCSize, "etcd-pvc-size", "size of etcd's claims, with PVC")
	b.text((*string)(&local.OrphanedData), "etcd-orphaned-data", "what to do with old etcd data whose keys are lost: reuse or wipe")
	b.BoolVar(&e.StartEmpty, "etcd-start-empty", e.StartEmpty, "if etcd has lost the install's data, continue with an empty Karmada; deletes nothing")
	b.Var(imageValue{&local.InitImage}, "etcd-init-image", "image with a shell, for preparing etcd's directory (default: the webhook's)")
	b.Var(list(&external.Endpoints), "external-etcd-servers", "URLs of an etcd that you run")
	b.text(&external.CAFile, "external-etcd-ca-cert-path", "that etcd's CA certificate")
	b.text(&external.CertFile, "external-etcd-client-cert-path", "client certificate for that etcd")
	b.text(&external.KeyFile, "external-etcd-client-key-path", "client key for that etcd")
	b.text(&external.KeyPrefix, "external-etcd-key-prefix", "prefix of Karmada's keys in that etcd")
}

// FlagPrefix starts the names of a component's flags.
func (n Name) FlagPrefix() string {
	if n == NameKubeControllerManager {
		return "karmada-" + string(n)
	}
	return string(n)
}

func (c *Component) bind(b binder, name Name) {
	prefix, of := name.FlagPrefix(), " of "+string(name)
	b.Var(imageValue{&c.Image}, prefix+"-image", "image"+of)
	b.Int32Var(&c.Replicas, prefix+"-replicas", c.Replicas, "replicas"+of)
	b.text(&c.PriorityClass, prefix+"-priority-class", "priority class"+of)
	b.Var(args(&c.ExtraArgs), prefix+"-extra-args", "more arguments"+of+", as --name=value")
}

// Overlay copies into c the flags that were typed. They come from another Config's Flags.
func (c *Config) Overlay(typed *pflag.FlagSet) error {
	var err error
	c.Flags().VisitAll(func(target *pflag.Flag) {
		if source := typed.Lookup(target.Name); source != nil && source.Changed && err == nil {
			err = CopyFlag(target, source)
		}
	})
	return err
}

// CopyFlag gives a flag the value of another of the same type.
func CopyFlag(target, source *pflag.Flag) error {
	if items, ok := source.Value.(pflag.SliceValue); ok {
		return target.Value.(pflag.SliceValue).Replace(items.GetSlice())
	}
	return target.Value.Set(source.Value.String())
}

// CommandLine returns the flags that turn the defaults into c, unquoted.
// Complete is false if c has settings that only a config file can hold.
func (c *Config) CommandLine() (words []string, complete bool) {
	rebuilt := Default()
	rebuilt.HostCluster.Kubeconfig, rebuilt.HostCluster.Context = c.HostCluster.Kubeconfig, c.HostCluster.Context
	rebuilt.Components.APIServer.Networking.Namespace = c.Namespace()
	if c.HostCluster.Kubeconfig != "" {
		words = append(words, "--kubeconfig="+c.HostCluster.Kubeconfig)
	}
	if c.HostCluster.Context != "" {
		words = append(words, "--context="+c.HostCluster.Context)
	}
	if c.Namespace() != DefaultNamespace {
		words = append(words, "--namespace="+c.Namespace())
	}

	defaults, shared := rebuilt.Flags(), len(words)
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case value == defaults.Lookup(flag.Name).Value.String():
		case flag.NoOptDefVal == value:
			words = append(words, "--"+flag.Name)
		case strings.HasSuffix(flag.Name, "-extra-args"):
			for _, arg := range flag.Value.(pflag.SliceValue).GetSlice() {
				words = append(words, "--"+flag.Name+"="+arg)
			}
		default:
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	err := defaults.Parse(slices.Clone(words[shared:]))
	return words, err == nil && len(Diff(rebuilt, *c)) == 0
}
