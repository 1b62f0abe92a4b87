// Package credentials finds the credentials for a registry, in pull secrets and in this machine's Docker config.
package credentials

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// Keyring holds the credentials of some pull secrets. The zero value has none.
type Keyring struct{ entries []entry }

type entry struct {
	host, path string
	auth       authn.AuthConfig
}

// Add reads a Secret of type dockerconfigjson or dockercfg.
func (k *Keyring) Add(secret *corev1.Secret) error {
	var file struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	var err error
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &file)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &file.Auths)
	default:
		return fmt.Errorf("its type is %s, not %s", secret.Type, corev1.SecretTypeDockerConfigJson)
	}
	if err != nil {
		// The parser's own message can quote the secret.
		return errors.New("it does not hold a valid Docker config")
	}
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		host, path := split(key)
		k.entries = append(k.entries, entry{host, path, file.Auths[key]})
	}
	// The most specific entry comes first, whichever Secret holds it.
	slices.SortStableFunc(k.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(b.host, a.host), cmp.Compare(b.path, a.path)) })
	return nil
}

// candidates yields what to try for an image, in order: the pull secrets that match, no credentials, and the
// Docker config. So personal credentials leave this machine only if the registry refused or limited all else.
func (k *Keyring) candidates(ctx context.Context, image string) iter.Seq2[authn.AuthConfig, error] {
	return func(yield func(authn.AuthConfig, error) bool) {
		repository, err := Repository(image)
		if err != nil {
			yield(authn.AuthConfig{}, err)
			return
		}
		for _, e := range k.entries {
			if e.matches(repository) && !yield(e.auth, nil) {
				return
			}
		}
		if !yield(authn.AuthConfig{}, nil) {
			return
		}
		switch personal, err := fromDockerConfig(ctx, repository); {
		case err != nil:
			yield(authn.AuthConfig{}, fmt.Errorf("cannot read the credentials in this machine's Docker config: %w", err))
		case *personal != authn.AuthConfig{}:
			yield(*personal, nil)
		}
	}
}

// Repository is where an image lives. It parses as runtimes do, because name.ParseReference rejects some valid names.
func Repository(image string) (name.Repository, error) {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return name.Repository{}, fmt.Errorf("%q is not an image reference: %w", image, err)
	}
	registry, err := name.NewRegistry(reference.Domain(named))
	return registry.Repo(reference.Path(named)), err
}

func fromDockerConfig(ctx context.Context, repository name.Repository) (*authn.AuthConfig, error) {
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, repository)
	if err != nil {
		return nil, err
	}
	return authn.Authorization(ctx, authenticator)
}

// split reads a key of a Docker config, such as https://index.docker.io/v1/ or *.example.com/team.
func split(key string) (host, repository string) {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
	host, repository, _ = strings.Cut(key, "/")
	if api, rest, _ := strings.Cut(repository, "/"); api == "v1" || api == "v2" {
		repository = rest
	}
	if host == "docker.io" || host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	return host, repository
}

// matches follows the kubelet: equal ports, a glob for each label of the host, and a prefix of the path,
// which need not end at a slash.
func (e entry) matches(repository name.Repository) bool {
	pattern, wantedPort := splitPort(e.host)
	host, port := splitPort(repository.RegistryStr())
	sameLabel := func(pattern, label string) bool {
		matched, _ := path.Match(pattern, label)
		return matched
	}
	return port == wantedPort &&
		slices.EqualFunc(strings.Split(pattern, "."), strings.Split(host, "."), sameLabel) &&
		strings.HasPrefix(repository.RepositoryStr(), e.path)
}

func splitPort(address string) (host, port string) {
	host, port, _ = net.SplitHostPort(address)
	return cmp.Or(host, address), port
}
