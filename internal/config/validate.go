package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Validate puts values as people type them into one spelling, then reports every problem at once.
func (c *Config) Validate() error { return errors.Join(c.problems()...) }

// ValidateNew is Validate for a config that was made from a stored one. What an earlier release accepted stays valid.
func (c *Config) ValidateNew(stored Config) error {
	stored = stored.Clone()
	accepted := stored.problems()
	return errors.Join(slices.DeleteFunc(c.problems(), func(problem error) bool {
		return slices.ContainsFunc(accepted, func(old error) bool { return old.Error() == problem.Error() })
	})...)
}

func (c *Config) problems() problems {
	c.tidy()
	var p problems
	p.check("--karmada-version", CheckVersion(c.KarmadaVersion))
	p.rules("--namespace", c.Namespace(), validation.IsDNS1123Label)
	if domain := c.HostCluster.Domain; domain != "" {
		p.rules("--host-cluster-domain", domain, validation.IsDNS1123Subdomain)
	}
	for i := range c.Addons {
		choose(&p, "--addons", &c.Addons[i], Addons...)
	}
	slices.Sort(c.Addons)
	c.Addons = slices.Compact(c.Addons)

	c.HostCluster.validateKind(&p)
	c.Images.validate(&p)
	c.Certificates.validate(&p)
	c.Components.APIServer.validate(&p)
	c.Etcd.validate(&p)
	// An addon that is off counts too: its settings are stored, and apply once it is turned on.
	for _, name := range ComponentNames {
		if name == NameEtcd && c.Etcd.IsExternal() {
			continue
		}
		c.Component(name).validate(&p, "--"+name.FlagPrefix())
		p.image("--"+name.FlagPrefix()+"-image", c.Image(name))
	}
	if c.Etcd.Local.InitImage.Repository != "" {
		p.image("--etcd-init-image", c.HelperImage())
	}
	values := settings(*c)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if found := unwritable.FindString(values[key]); found != "" {
			p.addf(key, "it holds the control character %+q", found)
		}
	}
	return p
}

// unwritable are the characters that JSON leaves as they are, and that YAML then refuses or reads as a line break.
var unwritable = regexp.MustCompile(`[\x7f-\x9f\x{FFFE}\x{FFFF}]`)

func (c *Config) tidy() {
	for _, local := range c.localPaths() {
		*local = ExpandHome(*local)
	}
	c.KarmadaVersion, c.Images.KubeTag = Tag(c.KarmadaVersion), Tag(c.Images.KubeTag)
	for _, registry := range []*string{&c.Images.PrivateRegistry.Registry, &c.Images.KubeRegistry} {
		*registry = strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(*registry), "https://"), "/")
	}
	for i, addon := range c.Addons {
		c.Addons[i] = Addon(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(addon))), "karmada-"))
	}
	c.Etcd.Local.PVCSize = strings.TrimSpace(c.Etcd.Local.PVCSize)
	c.HostCluster.Domain = strings.Trim(strings.ToLower(c.HostCluster.Domain), ". ")
}

func (i *Images) validate(p *problems) {
	choose(p, "--image-pull-policy", &i.PullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	choose(p, "--pull-via", &i.PullVia, Routes...)
	if i.KubeMirrorCountry != "" {
		choose(p, "--kube-image-mirror-country", &i.KubeMirrorCountry, slices.Sorted(maps.Keys(mirrorCountries))...)
	}
	if i.RelayImage != "" {
		p.image("--relay-image", i.RelayImage)
	}
	for _, secret := range i.PullSecrets {
		p.rules("--image-pull-secrets", strings.ToLower(secret), validation.IsDNS1123Subdomain)
	}
}

func (c *Certificates) validate(p *problems) {
	p.together("--ca-cert-file", c.CACertFile, "--ca-key-file", c.CAKeyFile)
	if c.ValidityPeriod.Duration <= 0 {
		p.addf("--cert-validity-period", "it must be positive")
	}
	for _, ip := range c.ExternalIP {
		if parsed, err := netip.ParseAddr(ip); err != nil || parsed.Zone() != "" {
			p.addf("--cert-external-ip", "%q is not an IP address", ip)
		}
	}
	for i, name := range c.ExternalDNS {
		c.ExternalDNS[i] = strings.TrimSuffix(strings.ToLower(name), ".")
		p.rules("--cert-external-dns", strings.TrimPrefix(c.ExternalDNS[i], "*."), validation.IsDNS1123Subdomain)
	}
}

func (a *APIServer) validate(p *problems) {
	choose(p, "--karmada-apiserver-service-type", &a.ServiceType, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeClusterIP)
	if port := a.Networking.Port; port < 0 || port > 65535 {
		p.addf("--port", "%d is not a port number", port)
	}
	if a.AdvertiseAddress = strings.Trim(a.AdvertiseAddress, "[] "); a.AdvertiseAddress != "" && !isHost(a.AdvertiseAddress) {
		p.addf("--karmada-apiserver-advertise-address", "%q is not a host or IP; to give a port too, use --karmada-apiserver-advertise-url", a.AdvertiseAddress)
	}
	if a.AdvertiseURL != "" {
		if whole, ok := serverURL(a.AdvertiseURL, "https"); ok && strings.HasPrefix(whole, "https:") {
			a.AdvertiseURL = whole
		} else {
			p.addf("--karmada-apiserver-advertise-url", "%q must be https://host[:port], with no login or path", withoutLogin(a.AdvertiseURL))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.ServiceAnnotations)) {
		p.rules("--karmada-apiserver-service-annotations", strings.ToLower(key), validation.IsQualifiedName)
	}
}

func (e *Etcd) validate(p *problems) {
	external, local := e.External, &e.Local
	for i, endpoint := range external.Endpoints {
		if whole, ok := serverURL(endpoint, "https"); ok {
			external.Endpoints[i] = whole
		} else {
			p.addf("--external-etcd-servers", "%q must be like https://etcd.example:2379, with no login or path", withoutLogin(endpoint))
		}
	}
	p.together("--external-etcd-client-cert-path", external.CertFile, "--external-etcd-client-key-path", external.KeyFile)
	if e.IsExternal() {
		return
	}
	if external.CAFile+external.CertFile+external.KeyPrefix != "" {
		p.addf("--external-etcd-servers", "the other external etcd settings need it")
	}

	choose(p, "--etcd-storage-mode", &local.StorageMode, StorageModes...)
	if local.OrphanedData != "" {
		choose(p, "--etcd-orphaned-data", &local.OrphanedData, ReuseOrphans, WipeOrphans)
	}
	if local.Replicas > 0 && local.Replicas%2 == 0 {
		p.addf("--etcd-replicas", "%d is even, and etcd needs an odd number for its quorum", local.Replicas)
	}
	if local.DataPath != "" {
		if local.DataPath = path.Clean(local.DataPath); !path.IsAbs(local.DataPath) || local.DataPath == "/" {
			p.addf("--etcd-data", "%q must be the absolute path of a folder on the node", local.DataPath)
		}
	}
	if size, err := parseQuantity(local.PVCSize); err != nil || size.CmpInt64(1<<20) < 0 {
		p.addf("--etcd-pvc-size", "%q is not a size such as 5Gi", local.PVCSize)
	}
	if local.StorageClass != "" {
		p.rules("--storage-classes-name", local.StorageClass, validation.IsDNS1123Subdomain)
	}
	p.labels("--etcd-node-selector-labels", local.NodeSelectorLabels)
}

var longExponent = regexp.MustCompile(`[0-9.][eE][-+]?[0-9]{3}`)

// parseQuantity refuses a number such as 1e999999999, which the library would work out digit by digit.
func parseQuantity(text string) (resource.Quantity, error) {
	if len(text) <= 64 && !longExponent.MatchString(text) {
		if quantity, err := resource.ParseQuantity(strings.TrimSpace(text)); err == nil {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity such as 500m or 2Gi", text)
}

const maxReplicas = 99

var flagName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func (c *Component) validate(p *problems, prefix string) {
	if c.Replicas < 1 || c.Replicas > maxReplicas {
		p.addf(prefix+"-replicas", "%d is not between 1 and %d", c.Replicas, maxReplicas)
	}
	if c.Tag != "" && isPinned(c.Repository) {
		p.addf(prefix+"-image", "repository %q has a tag or digest already, and tag %q is given too", c.Repository, c.Tag)
	}
	if c.PriorityClass != "" {
		p.rules(prefix+"-priority-class", c.PriorityClass, validation.IsDNS1123Subdomain)
	}
	for i := range c.ExtraArgs {
		arg := &c.ExtraArgs[i]
		if arg.Name = strings.TrimLeft(arg.Name, "-"); !flagName.MatchString(arg.Name) {
			p.addf(prefix+"-extra-args", "%q is not a flag's name; write --name=value", arg.Name)
		}
	}
	p.labels("the nodeSelector of "+prefix[2:], c.NodeSelector)
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
		if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(limit) > 0 {
			p.addf("the resources of "+prefix[2:], "the request of %s %q is above its limit of %s", &request, name, &limit)
		}
	}
}
