package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// KubeconfigName is the admin kubeconfig's name in the data directory.
const KubeconfigName = "karmada-apiserver.config"

// ExpandHome resolves a leading ~, which shells leave alone after --flag= and in files.
func ExpandHome(path string) string {
	rest, found := strings.CutPrefix(filepath.ToSlash(path), "~")
	if home, err := os.UserHomeDir(); found && err == nil && (rest == "" || rest[0] == '/') {
		return filepath.Join(home, rest)
	}
	return path
}

// IsURL distinguishes a web address from a local path.
func IsURL(source string) bool {
	source = strings.ToLower(source)
	return strings.HasPrefix(source, "https://") || strings.HasPrefix(source, "http://")
}

// StartPathsAt puts a directory before each relative path. An address such as unix:///run/containerd.sock is no path.
func (c *Config) StartPathsAt(directory string) {
	for _, path := range c.localPaths() {
		*path = ExpandHome(*path)
		isRelative := *path != "" && !filepath.IsAbs(*path) && !os.IsPathSeparator((*path)[0]) && !strings.Contains(*path, "://")
		if isRelative && directory != "" {
			*path = filepath.Join(directory, *path)
		}
	}
}

// localPaths are the settings that name a file on this machine.
func (c *Config) localPaths() []*string {
	paths := []*string{
		&c.DataPath, &c.PKIPath, &c.HostCluster.Kubeconfig, &c.Images.Bundle, &c.Images.CRISocket,
		&c.Certificates.CACertFile, &c.Certificates.CAKeyFile,
		&c.Etcd.External.CAFile, &c.Etcd.External.CertFile, &c.Etcd.External.KeyFile,
		&c.Components.APIServer.Audit.PolicyFile, &c.Components.APIServer.OIDC.CAFile,
	}
	for i := range c.Members {
		paths = append(paths, &c.Members[i].Kubeconfig)
	}
	if !IsURL(c.CRDs) {
		paths = append(paths, &c.CRDs)
	}
	return paths
}

// DataDir is where the admin kubeconfig and support reports go, for a host reached through a context.
func (c *Config) DataDir(context string) (string, error) {
	if c.DataPath != "" {
		return filepath.Abs(c.DataPath)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; pass --karmada-data", err)
	}
	return filepath.Join(home, ".karmada", directoryName(context), c.Namespace()), nil
}

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9._@-]|^\.|\.$`)

// directoryName keeps a plain context as it is. Any other gets a hash, so that two never share a directory.
func directoryName(context string) string {
	safe := fmt.Sprintf("%.100s", unsafeInPath.ReplaceAllString(context, "_"))
	if safe == context && safe != "" {
		return safe
	}
	sum := sha256.Sum256([]byte(context))
	return fmt.Sprintf("%s-%x", safe, sum[:4])
}

// EtcdDataPath is etcd's directory on its node.
func (c *Config) EtcdDataPath() string {
	return cmp.Or(c.Etcd.Local.DataPath, "/var/lib/karmada-etcd-"+c.Namespace())
}
