//go:build linux

package lab

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// The Karmada and etcd versions must match the modules in test/lab/tools.
const (
	KarmadaVersion  = "v1.19.2"
	PreviousVersion = "v1.18.2"
	KubeVersion     = "v1.34.3"
	etcdVersion     = "3.6.15"

	EtcdImage    = "registry.k8s.io/etcd:" + etcdVersion + "-0"
	PauseImage   = "registry.k8s.io/pause:3.10"
	AlpineImage  = "docker.io/library/alpine:3.24.4" // the base layer of Karmada's images
	NodeImage    = "docker.io/kindest/node:" + KubeVersion
	BusyBoxImage = "docker.io/library/busybox:latest"

	// imageRecipe changes whenever an image's contents do, to retire cached ones.
	imageRecipe = "2"
	systemPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// A Cache is the directory that holds the programs, the images and the running labs.
// Every entry's name carries its version, so checkouts can share one.
type Cache string

// DefaultCache is $LAB_HOME, or a directory in the user's cache.
func DefaultCache() (Cache, error) {
	if home := os.Getenv("LAB_HOME"); home != "" {
		dir, err := filepath.Abs(home)
		return Cache(dir), err
	}
	dir, err := os.UserCacheDir()
	return Cache(filepath.Join(dir, "karmada-install-lab")), err
}

// CRDs is the path of a Karmada release's crds.tar.gz.
func (c Cache) CRDs(version string) string { return c.karmada(version, "crds.tar.gz") }

// Karmadactl is the path of the stock karmadactl.
func (c Cache) Karmadactl() string { return c.karmada(KarmadaVersion, "karmadactl") }

// Kind is the path of the stock kind command.
func (c Cache) Kind() string { return c.engines("usr/bin/kind") }

// engines names a file among the unpacked packages of Docker and Podman.
func (c Cache) engines(elem ...string) string {
	return c.path("engines-"+engineSuite, filepath.Join(elem...))
}

func (c Cache) path(elem ...string) string { return filepath.Join(string(c), filepath.Join(elem...)) }

func (c Cache) karmada(version, file string) string { return c.path("karmada-"+version, file) }
func (c Cache) conda() string                       { return c.path("kubernetes-" + KubeVersion) }
func (c Cache) kube(program string) string          { return filepath.Join(c.conda(), "bin", program) }
func (c Cache) etcd() string                        { return c.path("etcd-"+etcdVersion, "etcd") }
func (c Cache) images() store                       { return store(c.path("images-" + imageRecipe)) }

// searchPath puts kubectl and karmadactl before the rest.
func (c Cache) searchPath(rest string) string {
	return strings.Join([]string{c.kube(""), c.karmada(KarmadaVersion, ""), rest}, ":")
}

// Checkout is the root of the repository that this code was built from.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

func toolsModule(sub string) string { return filepath.Join(Checkout(), "test", "lab", "tools", sub) }
