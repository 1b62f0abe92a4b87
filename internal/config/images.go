package config

import (
	"cmp"
	"strings"
)

// mirrorCountries maps --kube-image-mirror-country to a registry.
var mirrorCountries = map[string]string{
	"global": "registry.k8s.io",
	"cn":     "registry.cn-hangzhou.aliyuncs.com/google_containers",
}

// Image is the reference that a component's pods use.
func (c *Config) Image(name Name) string {
	repository, tag := c.defaultImage(name)
	chosen := c.Component(name)
	if isPinned(chosen.Repository) {
		return chosen.Repository
	}
	return cmp.Or(chosen.Repository, repository) + ":" + cmp.Or(chosen.Tag, tag)
}

// KarmadaImage is the reference of one of Karmada's programs, such as karmada-agent, at this version.
func (c *Config) KarmadaImage(program string) string {
	return c.karmadaRegistry() + "/" + program + ":" + c.KarmadaVersion
}

// HelperImage has a shell. Karmada's images do, and using one saves a download.
func (c *Config) HelperImage() string { return cmp.Or(c.Images.HelperImage, c.Image(NameWebhook)) }

// KubeTag is the Kubernetes version of the Karmada API server.
func (c *Config) KubeTag() string { return cmp.Or(c.Images.KubeTag, c.pairing().kube) }

// EtcdTag is the tag of the default etcd image.
func (c *Config) EtcdTag() string { return cmp.Or(c.Etcd.Local.Version, c.pairing().etcd) }

func (c *Config) defaultImage(name Name) (repository, tag string) {
	switch name {
	case NameEtcd:
		return c.kubeRegistry() + "/etcd", c.EtcdTag()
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
