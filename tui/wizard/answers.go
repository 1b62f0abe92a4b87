package wizard

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// answers are the settings that the wizard asks about, as they are typed and chosen.
type answers struct {
	preset                            string
	namespace, replicas, etcdReplicas string
	version                           string
	storage, volumeSize               string
	access, url                       string
	source, registry, bundle          string
	route, timeout                    string
	kindMembers, failover             string
	addons                            []string
}

const (
	presetTry        = "try"
	presetProduction = "production"
	presetCustom     = "custom"

	storageExternal = "external"
	// storageVolume is followed by the class, which is empty for the cluster's default.
	storageVolume = "volume:"

	accessURL = "url"

	sourcePublic  = "public"
	sourceChina   = "cn"
	sourcePrivate = "private"
	sourceBundle  = "bundle"

	productionReplicas = 3
)

func answersOf(c config.Config) answers {
	api, etcd := c.Components.APIServer, c.Etcd.Local
	a := answers{
		preset: presetOf(c), namespace: c.Namespace(), version: c.KarmadaVersion,
		replicas: strconv.Itoa(int(api.Replicas)), etcdReplicas: strconv.Itoa(int(etcd.Replicas)),
		storage: string(etcd.StorageMode), volumeSize: etcd.PVCSize,
		access: string(api.ServiceType), url: api.AdvertiseURL,
		source: sourcePublic, registry: c.Images.PrivateRegistry.Registry, bundle: c.Images.Bundle,
		route: string(c.Images.PullVia), timeout: c.Timeout.String(), kindMembers: strconv.Itoa(int(c.HostCluster.KindMembers)),
	}
	a.failover = strconv.FormatBool(c.Failover.Enabled)
	switch {
	case c.Etcd.IsExternal():
		a.storage = storageExternal
	case etcd.StorageMode == config.PVC:
		a.storage = storageVolume + etcd.StorageClass
	}
	if a.url != "" {
		a.access = accessURL
	}
	switch {
	case a.bundle != "":
		a.source = sourceBundle
	case a.registry != "":
		a.source = sourcePrivate
	case c.Images.KubeMirrorCountry == sourceChina:
		a.source = sourceChina
	}
	for _, addon := range c.Addons {
		a.addons = append(a.addons, string(addon))
	}
	return a
}

func presetOf(c config.Config) string {
	all := func(replicas int32) bool {
		return !slices.ContainsFunc(coreOf(c), func(name config.Name) bool { return c.Component(name).Replicas != replicas })
	}
	switch {
	case all(1):
		return presetTry
	case all(productionReplicas):
		return presetProduction
	default:
		return presetCustom
	}
}

// coreOf lists the components whose replicas a preset sets. Addons keep their own count.
func coreOf(c config.Config) []config.Name {
	c.Addons = nil
	return c.Enabled()
}

// applyTo changes only the settings whose answers differ from base, so settings without a question are kept.
// The answers must have passed their checks.
func (a answers) applyTo(base config.Config) config.Config {
	c, was := base.Clone(), answersOf(base)
	if version := config.Tag(strings.TrimSpace(a.version)); version != was.version {
		c.MoveTo(version)
	}
	if members, err := strconv.ParseInt(a.kindMembers, 10, 32); err == nil {
		c.HostCluster.KindMembers = int32(members)
	}
	c.Failover.Enabled = a.failover == "true"
	a.applyReplicas(&c, was)
	a.applyStorage(&c, was)
	a.applyAccess(&c, was)
	a.applyImages(&c, was)
	if !slices.Equal(slices.Sorted(slices.Values(a.addons)), slices.Sorted(slices.Values(was.addons))) {
		c.Addons = slices.DeleteFunc(slices.Clone(config.Addons), func(addon config.Addon) bool { return !slices.Contains(a.addons, string(addon)) })
	}
	if a.preset == presetCustom {
		c.Components.APIServer.Networking.Namespace = strings.TrimSpace(a.namespace)
		c.Images.PullVia = config.Route(a.route)
		_ = c.Timeout.Set(a.timeout)
	}
	_ = c.Validate() // this normalizes the values; the review reports answers that conflict
	return c
}

func (a answers) applyReplicas(c *config.Config, was answers) {
	for _, name := range coreOf(*c) {
		typed, before := a.replicas, was.replicas
		if name == config.NameEtcd {
			typed, before = a.etcdReplicas, was.etcdReplicas
		}
		switch replicas := &c.Component(name).Replicas; {
		case a.preset == presetTry:
			*replicas = 1
		case a.preset == presetProduction:
			*replicas = productionReplicas
		case typed != before:
			*replicas, _ = parseReplicas(typed)
		}
	}
}

func (a answers) applyStorage(c *config.Config, was answers) {
	etcd := &c.Etcd.Local
	class, isVolume := strings.CutPrefix(a.storage, storageVolume)
	if isVolume && a.preset == presetCustom {
		etcd.PVCSize = strings.TrimSpace(a.volumeSize)
	}
	switch {
	case a.storage == was.storage:
	case isVolume:
		etcd.StorageMode, etcd.StorageClass = config.PVC, class
	default:
		etcd.StorageMode, etcd.StorageClass = config.StorageMode(a.storage), ""
	}
}

func (a answers) applyAccess(c *config.Config, was answers) {
	api := &c.Components.APIServer
	switch {
	case a.access == accessURL:
		api.AdvertiseURL = strings.TrimSpace(a.url)
	case a.access != was.access:
		api.ServiceType, api.AdvertiseURL = corev1.ServiceType(a.access), ""
	}
}

func (a answers) applyImages(c *config.Config, was answers) {
	images := &c.Images
	if a.source != was.source {
		images.Bundle, images.PrivateRegistry.Registry, images.KubeMirrorCountry = "", "", ""
	}
	switch a.source {
	case sourceChina:
		images.KubeMirrorCountry = sourceChina
	case sourcePrivate:
		images.PrivateRegistry.Registry = strings.TrimSpace(a.registry)
	case sourceBundle:
		images.Bundle = strings.TrimSpace(a.bundle)
	}
}
