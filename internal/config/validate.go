package config

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/distribution/reference"
	"github.com/karmada-io/karmada/pkg/features"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
)

// Validate normalizes the spelling of values, then reports every problem at once.
func (c *Config) Validate() error { return c.problems().locate(nil, Flags{}, nil) }

// ValidateNew is Validate for a config that was made from a stored one.
func (c *Config) ValidateNew(stored Config) error {
	return c.newProblems(&Stored{Config: stored}).locate(nil, Flags{}, nil)
}

// newProblems leaves out those of the stored config: what an earlier release accepted stays valid. stored may be nil.
func (c *Config) newProblems(stored *Stored) problems {
	if stored == nil {
		return c.problems()
	}
	accepted := new(stored.Config.Clone()).problems()
	return slices.DeleteFunc(c.problems(), func(found problem) bool {
		return slices.ContainsFunc(accepted, func(old problem) bool { return old.key == found.key && old.text == found.text })
	})
}

var (
	versionSetting     = named("karmadaVersion", "--karmada-version")
	storageModeSetting = named("etcd.local.storageMode", "--etcd-storage-mode")
)

func (c *Config) problems() problems {
	c.normalize()
	var p problems
	p.check(versionSetting, CheckVersion(c.KarmadaVersion))
	p.rules(named("components.karmadaAPIServer.networking.namespace", "--namespace"), c.Namespace(), validation.IsDNS1123Label)
	p.dnsName(named("hostCluster.domain", "--host-cluster-domain"), c.HostCluster.Domain)
	for i := range c.Addons {
		choose(&p, named("addons", "--addons").index(i), &c.Addons[i], Addons...)
	}
	slices.Sort(c.Addons)
	c.Addons = slices.Compact(c.Addons)

	if after := c.Failover.After.Duration; after != 0 && (after < time.Second || after > 365*day) {
		p.addf(named("failover.after", "--failover-after"), "it must be from a second to a year")
	}
	if c.Failover.Enabled && !c.Gates(NameControllerManager)[string(features.Failover)] {
		p.addf(named("failover.enabled", "--failover"), "it needs the feature gate Failover, which the settings turn off")
	}
	if keys := c.Backup.Recipients; len(keys) > 0 {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
		if err != nil || len(recipients) != len(keys) { // its text would show a secret key that was given by mistake
			p.addf(named("backup.recipients", "--backup-recipients"), "each must be an age public key, which begins with age1; age-keygen makes one")
		} else if _, err := age.Encrypt(io.Discard, recipients...); err != nil {
			p.addf(named("backup.recipients", "--backup-recipients"), "%v", err)
		}
	}
	if c.Backup.MaxAge.Duration < 0 {
		p.addf(named("backup.maxAge", "--backup-max-age"), "it cannot be negative")
	}
	c.HostCluster.validateKind(&p)
	c.Images.validate(&p)
	c.Certificates.validate(&p)
	c.Components.APIServer.validate(&p)
	c.Etcd.validate(&p)
	// A disabled addon is validated too: its settings are stored, and apply once it is enabled.
	for _, name := range ComponentNames {
		if name == NameEtcd && c.Etcd.IsExternal() {
			continue
		}
		c.Component(name).validate(&p, name)
		p.image(c.imageSetting(name), c.Image(name))
	}
	for _, name := range MemberComponentNames {
		settings := *c.Component(name)
		settings.Replicas = cmp.Or(settings.Replicas, 1) // zero means that the member decides the number
		settings.validate(&p, name)
		if settings.Image != (Image{}) {
			p.image(c.imageSetting(name), c.Image(name))
		}
	}
	c.validateGates(&p)
	for i, arg := range c.Components.ControllerManager.ExtraArgs {
		if c.isRemoved(arg) {
			at := NameControllerManager.setting("extraArgs", "-extra-args").index(i)
			p.addf(at, "Karmada v1.%d has removed --%s, which had no effect; leave it out", removedArgs[arg.Name], arg.Name)
		}
	}
	validateMembers(&p, c.Members)
	for i := range c.Patches {
		c.Patches[i].validate(&p, setting{key: "patches"}.index(i))
	}
	if c.Etcd.Local.InitImage.Repository != "" {
		p.image(named("etcd.local.initImage", "--etcd-init-image"), c.HelperImage())
	}
	values := valuesByKey(*c)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if found := unwritable.FindString(values[key]); found != "" {
			p.addf(setting{key: key}, "it contains the control character %+q", found)
		}
	}
	return p
}

// unwritable are the characters that JSON leaves as they are, and that YAML then refuses or reads as a line break.
var unwritable = regexp.MustCompile(`[\x7f-\x9f\x{FFFE}\x{FFFF}]`)

func (c *Config) normalize() {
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
	choose(p, named("images.imagePullPolicy", "--image-pull-policy"), &i.PullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	choose(p, named("images.pullVia", "--pull-via"), &i.PullVia, Routes...)
	if i.KubeMirrorCountry != "" {
		choose(p, named("images.kubeImageMirrorCountry", "--kube-image-mirror-country"), &i.KubeMirrorCountry, slices.Sorted(maps.Keys(mirrorCountries))...)
	}
	p.image(named("images.relayImage", "--relay-image"), i.RelayImage)
	for n, secret := range i.PullSecrets {
		p.rules(named("images.imagePullSecrets", "--image-pull-secrets").index(n), strings.ToLower(secret), validation.IsDNS1123Subdomain)
	}
}

func (c *Certificates) validate(p *problems) {
	cert, key := named("certificates.caCertFile", "--ca-cert-file"), named("certificates.caKeyFile", "--ca-key-file")
	p.needs(cert, c.CACertFile != "", key, c.CAKeyFile != "")
	p.needs(key, c.CAKeyFile != "", cert, c.CACertFile != "")
	if c.ValidityPeriod.Duration <= 0 {
		p.addf(named("certificates.validityPeriod", "--cert-validity-period"), "it must be positive")
	}
	for i, ip := range c.ExternalIP {
		if parsed, err := netip.ParseAddr(ip); err != nil || parsed.Zone() != "" {
			p.addf(named("certificates.externalIP", "--cert-external-ip").index(i), "%q is not an IP address", ip)
		}
	}
	for i, name := range c.ExternalDNS {
		c.ExternalDNS[i] = strings.TrimSuffix(strings.ToLower(name), ".")
		p.rules(named("certificates.externalDNS", "--cert-external-dns").index(i), strings.TrimPrefix(c.ExternalDNS[i], "*."), validation.IsDNS1123Subdomain)
	}
}

func (a *APIServer) validate(p *problems) {
	choose(p, named("components.karmadaAPIServer.serviceType", "--karmada-apiserver-service-type"),
		&a.ServiceType, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeClusterIP)
	if port := a.Networking.Port; port < 0 || port > 65535 {
		p.addf(named("components.karmadaAPIServer.networking.port", "--port"), "%d is not a port number", port)
	}
	a.AdvertiseAddress = strings.Trim(a.AdvertiseAddress, "[] ")
	if a.AdvertiseAddress != "" && !isHost(a.AdvertiseAddress) {
		p.addf(named("components.karmadaAPIServer.advertiseAddress", "--karmada-apiserver-advertise-address"),
			"%q is not a host or IP; to give a port too, use --karmada-apiserver-advertise-url (advertiseURL in a config file)", a.AdvertiseAddress)
	}
	if a.AdvertiseURL != "" {
		if whole, ok := serverURL(a.AdvertiseURL, "https"); ok && strings.HasPrefix(whole, "https:") {
			a.AdvertiseURL = whole
		} else {
			p.addf(named("components.karmadaAPIServer.advertiseURL", "--karmada-apiserver-advertise-url"),
				"%q must be https://host[:port], with no credentials or path", withoutCredentials(a.AdvertiseURL))
		}
	}
	if a.LoadBalancerClass != "" && a.ServiceType != corev1.ServiceTypeLoadBalancer {
		p.addf(apiServerSetting("loadBalancerClass"), "it needs serviceType: LoadBalancer")
	}
	ranges := splitCommas(a.ServiceSubnet)
	if both, err := netutils.IsDualStackCIDRStrings(ranges); err != nil || len(ranges) > 2 || len(ranges) == 2 && !both {
		p.addf(apiServerSetting("serviceSubnet"), "%q is not a range such as 10.96.0.0/12, or one of each IP family", a.ServiceSubnet)
	}
	a.ServiceSubnet = strings.Join(ranges, ",")
	a.Audit.validate(p)
	a.OIDC.validate(p)
	for _, key := range slices.Sorted(maps.Keys(a.ServiceAnnotations)) {
		p.rules(named("components.karmadaAPIServer.serviceAnnotations", "--karmada-apiserver-service-annotations").entry(key),
			strings.ToLower(key), validation.IsQualifiedName)
	}
}

func (e *Etcd) validate(p *problems) {
	external, local := e.External, &e.Local
	servers := named("etcd.external.endpoints", "--external-etcd-servers")
	for i, endpoint := range external.Endpoints {
		if whole, ok := serverURL(endpoint, "https"); ok {
			external.Endpoints[i] = whole
		} else {
			p.addf(servers.index(i), "%q must be like https://etcd.example:2379, with no credentials or path", withoutCredentials(endpoint))
		}
	}
	cert, key := named("etcd.external.certFile", "--external-etcd-client-cert-path"), named("etcd.external.keyFile", "--external-etcd-client-key-path")
	p.needs(cert, external.CertFile != "", key, external.KeyFile != "")
	p.needs(key, external.KeyFile != "", cert, external.CertFile != "")
	p.needs(cert, external.CertFile != "", servers, e.IsExternal())
	p.needs(named("etcd.external.caFile", "--external-etcd-ca-cert-path"), external.CAFile != "", servers, e.IsExternal())
	p.needs(named("etcd.external.keyPrefix", "--external-etcd-key-prefix"), external.KeyPrefix != "", servers, e.IsExternal())
	if e.IsExternal() {
		return
	}

	choose(p, storageModeSetting, &local.StorageMode, StorageModes...)
	if local.OrphanedData != "" {
		choose(p, named("etcd.local.orphanedData", "--etcd-orphaned-data"), &local.OrphanedData, ReuseOrphans, WipeOrphans)
	}
	if local.Replicas > 0 && local.Replicas%2 == 0 {
		p.addf(named("etcd.local.replicas", "--etcd-replicas"), "%d is even, and etcd needs an odd number for its quorum", local.Replicas)
	}
	if local.DataPath != "" {
		local.DataPath = path.Clean(local.DataPath)
		if !path.IsAbs(local.DataPath) || local.DataPath == "/" {
			p.addf(named("etcd.local.dataPath", "--etcd-data"), "%q must be the absolute path of a directory on the node", local.DataPath)
		}
	}
	if size, err := parseQuantity(local.PVCSize); err != nil || size.CmpInt64(1<<20) < 0 {
		p.addf(named("etcd.local.pvcSize", "--etcd-pvc-size"), "%q is not a size such as 5Gi", local.PVCSize)
	}
	p.dnsName(named("etcd.local.storageClassesName", "--storage-classes-name"), local.StorageClass)
	p.labels(named("etcd.local.nodeSelectorLabels", "--etcd-node-selector-labels"), local.NodeSelectorLabels)
}

var longExponent = regexp.MustCompile(`[0-9.][eE][-+]?[0-9]{3}`)

// parseQuantity refuses a number such as 1e999999999, which the library would calculate digit by digit.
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

func (c *Component) validate(p *problems, name Name) {
	p.between(name.setting("replicas", "-replicas"), c.Replicas, 1, maxReplicas)
	if c.Tag != "" && isPinned(c.Repository) {
		p.addf(name.setting("tag", "-image"), "repository %q has a tag or digest already, and tag %q is given too", c.Repository, c.Tag)
	}
	p.dnsName(name.setting("priorityClassName", "-priority-class"), c.PriorityClass)
	for i := range c.ExtraArgs {
		arg := &c.ExtraArgs[i]
		arg.Name = strings.TrimLeft(arg.Name, "-")
		if !flagName.MatchString(arg.Name) {
			p.addf(name.setting("extraArgs", "-extra-args").index(i), "%q is not a flag's name; write --name=value", arg.Name)
		}
	}
	c.Customization.validate(p, name)
	p.labels(setting{key: componentKeys[name] + ".nodeSelector"}, c.NodeSelector)
	requests := setting{key: componentKeys[name] + ".resources.requests"}
	for _, kind := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
		if request, limit := c.Resources.Requests[kind], c.Resources.Limits[kind]; request.Cmp(limit) > 0 {
			p.addf(requests.entry(string(kind)), "the %s request of %s is above its limit of %s", kind, &request, &limit)
		}
	}
}

// imageSetting is the setting to correct if a component's image is not valid.
func (c *Config) imageSetting(name Name) setting {
	image := c.Component(name).Image
	repository, _ := c.defaultImage(name)
	_, badRepository := reference.ParseNormalizedNamed(cmp.Or(image.Repository, repository))
	switch {
	case badRepository != nil && image.Repository != "":
		return name.setting("repository", "-image")
	case badRepository != nil && !name.IsKarmada() && c.Images.KubeRegistry != "":
		return named("images.kubeImageRegistry", "--kube-image-registry")
	case badRepository != nil:
		return named("images.privateRegistry.registry", "--private-image-registry")
	case image.Tag != "":
		return name.setting("tag", "-image")
	case name == NameEtcd:
		return setting{key: "etcd.local.version"}
	case name.IsKarmada():
		return versionSetting
	default:
		return named("images.kubeImageTag", "--kube-image-tag")
	}
}
