package config

import (
	"cmp"
	"slices"
	"strings"
)

// mirrorCountries maps --kube-image-mirror-country to a registry.
var mirrorCountries = map[string]string{
	"global": "registry.k8s.io",
	"cn":     "registry.cn-hangzhou.aliyuncs.com/google_containers",
}

// Image is the reference that a component's pods use.
func (c *Config) Image(name Name) string {
	return c.Component(name).over(c.defaultImage(name))
}

// TagOf is an image's tag, or "" if a digest alone pins it.
func TagOf(image string) string {
	_, tag := splitTag(image)
	return tag
}

func (i Image) over(repository, tag string) string {
	if isPinned(i.Repository) {
		return i.Repository
	}
	return cmp.Or(i.Repository, repository) + ":" + cmp.Or(i.Tag, tag)
}

func (i Image) namesVersion() bool { return i.Tag != "" || isPinned(i.Repository) }

// IsKarmada reports whether a component is released with Karmada, and so follows its version.
func (n Name) IsKarmada() bool {
	return n != NameEtcd && n != NameAPIServer && n != NameKubeControllerManager
}

// MoveTo changes the Karmada version. Chosen repositories stay, but tags, digests and
// a CRD address that were pinned for the old version would keep the old version running, so they change too.
// Arguments that the version has removed are dropped.
func (c *Config) MoveTo(version string) {
	if version == c.KarmadaVersion {
		return
	}
	for _, name := range slices.Concat(ComponentNames, MemberComponentNames) {
		if component := c.Component(name); name.IsKarmada() {
			repository, _ := splitTag(component.Repository)
			component.Image = Image{Repository: repository}
		}
	}
	if !strings.Contains(c.CRDs, c.KarmadaVersion) {
		c.CRDs = ""
	}
	c.CRDs = strings.ReplaceAll(c.CRDs, c.KarmadaVersion, version)
	c.KarmadaVersion = version
	c.Components.ControllerManager.ExtraArgs = slices.DeleteFunc(c.Components.ControllerManager.ExtraArgs, c.isRemoved)
}

// HelperImage has a shell. Karmada's images do, and using one saves a download.
func (c *Config) HelperImage() string {
	if chosen := c.Etcd.Local.InitImage; chosen.Repository != "" {
		return chosen.over("", "latest")
	}
	return c.Image(NameWebhook)
}

// KubeTag is the Kubernetes version of the Karmada API server.
func (c *Config) KubeTag() string { return cmp.Or(c.Images.KubeTag, c.pairing().kube) }

// etcdTag is the tag of the default etcd image.
func (c *Config) etcdTag() string { return cmp.Or(c.Etcd.Local.Version, c.pairing().etcd) }

func (c *Config) defaultImage(name Name) (repository, tag string) {
	switch name {
	case NameEtcd:
		return c.kubeRegistry() + "/etcd", c.etcdTag()
	case NameAPIServer:
		return c.kubeRegistry() + "/kube-apiserver", c.KubeTag()
	case NameKubeControllerManager:
		return c.kubeRegistry() + "/kube-controller-manager", c.KubeTag()
	default:
		return c.karmadaRegistry() + "/" + string(name), c.KarmadaVersion
	}
}

func (c *Config) karmadaRegistry() string {
	return cmp.Or(c.Images.PrivateRegistry.Registry, "docker.io/karmada")
}

func (c *Config) kubeRegistry() string {
	images := c.Images
	return cmp.Or(images.KubeRegistry, mirrorCountries[images.KubeMirrorCountry], images.PrivateRegistry.Registry, mirrorCountries["global"])
}

// isPinned reports whether a reference has a tag or a digest. A colon before the last slash is a port.
func isPinned(reference string) bool {
	return strings.ContainsAny(reference[strings.LastIndex(reference, "/")+1:], ":@")
}

// splitTag drops any digest, and splits the rest.
func splitTag(reference string) (repository, tag string) {
	named, _, _ := strings.Cut(reference, "@")
	if colon := strings.LastIndex(named, ":"); colon > strings.LastIndex(named, "/") {
		return named[:colon], named[colon+1:]
	}
	return named, ""
}
