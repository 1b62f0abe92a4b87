package cache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

const (
	// idleTimeout is how long a registry may send nothing before the request is sent again.
	idleTimeout = time.Minute
	// recheckTimeout is how long a registry has to say whether a cached tag has moved.
	recheckTimeout = 5 * time.Second
)

var manifestTypes = strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList), string(types.OCIManifestSchema1), string(types.DockerManifestSchema2),
}, ",")

// repository is one image's place in a registry. It sends its own HTTP requests, because the library cannot resume a blob.
type repository struct {
	ref  string
	repo name.Repository
	// identifier is the tag or the digest.
	identifier string
	keyring    *credentials.Keyring
}

func newRepository(ref string, keyring *credentials.Keyring) (*repository, error) {
	ref = kube.FullImageName(ref)
	repo, err := credentials.Repository(ref)
	_, identifier, pinned := strings.Cut(ref, "@")
	if !pinned {
		identifier = ref[strings.LastIndex(ref, ":")+1:]
	}
	return &repository{ref, repo, identifier, keyring}, err
}

// movedFrom reports whether the registry says that the tag now points to another digest. Offline, it has not.
func (r *repository) movedFrom(ctx context.Context, known digest.Digest) (moved bool) {
	if r.identifier == known.String() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	_ = r.request(ctx, http.MethodHead, "manifests/"+r.identifier, http.Header{"Accept": {manifestTypes}}, func(response *http.Response) error {
		moved = response.Header.Get("Docker-Content-Digest") != known.String()
		return nil
	})
	return moved
}

// resolve finds the manifest for an architecture. top is the digest that the reference itself points to.
func (r *repository) resolve(ctx context.Context, arch string) (top digest.Digest, image oci.Image, manifest []byte, err error) {
	target, manifest, err := r.manifest(ctx, r.identifier)
	top = target.Digest
	if err == nil && types.MediaType(target.MediaType).IsIndex() {
		var chosen digest.Digest
		if chosen, err = choose(manifest, arch); err == nil {
			target, manifest, err = r.manifest(ctx, chosen.String())
		}
	}
	if err == nil {
		image, err = oci.NewImage(r.ref, arch, target, manifest)
	}
	return top, image, manifest, err
}

// choose picks from an index as containerd would on a baseline CPU: the best variant, and an entry with no platform last.
func choose(data []byte, arch string) (digest.Digest, error) {
	var index ocispec.Index
	if err := json.Unmarshal(data, &index); err != nil {
		return "", fmt.Errorf("the image's index is not valid: %w", err)
	}
	runs := platforms.Only(ocispec.Platform{OS: "linux", Architecture: arch})
	var best *ocispec.Descriptor
	var offered []string
	for _, entry := range index.Manifests {
		switch p := entry.Platform; {
		case p == nil:
			best = cmp.Or(best, &entry)
		case p.Architecture == arch && runs.Match(*p):
			if best == nil || best.Platform == nil || runs.Less(*p, *best.Platform) {
				best = &entry
			}
		case p.OS != "unknown": // not an attestation
			offered = append(offered, platforms.Format(*p))
		}
	}
	if best != nil {
		return best.Digest, best.Digest.Validate()
	}
	return "", pullerror.Mark(pullerror.Platform, fmt.Errorf("the image is not built for linux/%s, only for %s", arch, strings.Join(slices.Compact(offered), ", ")))
}

func (r *repository) manifest(ctx context.Context, identifier string) (target ocispec.Descriptor, data []byte, err error) {
	err = r.request(ctx, http.MethodGet, "manifests/"+identifier, http.Header{"Accept": {manifestTypes}}, func(response *http.Response) (err error) {
		target.MediaType, _, _ = strings.Cut(response.Header.Get("Content-Type"), ";")
		data, err = io.ReadAll(io.LimitReader(response.Body, oci.MaxDocumentSize+1))
		return err
	})
	target.Digest = digest.FromBytes(data)
	switch asked := digest.Digest(identifier); {
	case err != nil:
	case len(data) > oci.MaxDocumentSize:
		err = fmt.Errorf("the manifest is larger than %d MiB", oci.MaxDocumentSize>>20)
	case asked.Validate() == nil && asked.Algorithm().FromBytes(data) != asked:
		err = fmt.Errorf("the registry's manifest does not match the digest %s", asked)
	}
	return target, data, err
}

// copyBlob writes a blob from an offset to its end.
func (r *repository) copyBlob(ctx context.Context, to io.Writer, blob ocispec.Descriptor, offset int64) error {
	header := http.Header{"Accept-Encoding": {"identity"}}
	if offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	return r.request(ctx, http.MethodGet, "blobs/"+blob.Digest.String(), header, func(response *http.Response) error {
		if response.StatusCode != http.StatusPartialContent {
			if _, err := io.CopyN(io.Discard, response.Body, offset); err != nil {
				return err
			}
		}
		_, err := io.CopyN(to, response.Body, blob.Size-offset)
		return err
	})
}

// request passes a successful response to use. It authenticates each time, because a token may expire during a slow download.
func (r *repository) request(ctx context.Context, method, path string, header http.Header, use func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(idleTimeout, func() { cancel(failure.ErrSilent) })
	defer watchdog.Stop()

	repo := r.repo
	err := r.keyring.Try(ctx, r.ref, func(auth authn.AuthConfig) error {
		authenticator := authn.Anonymous
		if auth != (authn.AuthConfig{}) {
			authenticator = authn.FromConfig(auth)
		}
		authorized, err := transport.NewWithContext(ctx, repo.Registry, authenticator, remote.DefaultTransport, []string{repo.Scope(transport.PullScope)})
		if err != nil {
			return byStatus(err)
		}
		url := fmt.Sprintf("%s://%s/v2/%s/%s", repo.Scheme(), repo.RegistryStr(), repo.RepositoryStr(), path)
		request, err := http.NewRequestWithContext(ctx, method, url, nil)
		if err != nil {
			return err
		}
		request.Header = header.Clone()
		response, err := (&http.Client{Transport: authorized}).Do(request)
		if err != nil {
			return byStatus(err)
		}
		defer response.Body.Close()
		if err := transport.CheckError(response, http.StatusOK, http.StatusPartialContent); err != nil {
			return byStatus(err)
		}
		response.Body = watchedBody{response.Body, watchdog}
		return use(response)
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// byStatus classifies a registry's answer by its status code, which is more reliable than its text.
func byStatus(err error) error {
	answer, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok:
		return err
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return pullerror.Mark(pullerror.Refused, answer)
	case answer.StatusCode == http.StatusNotFound:
		return pullerror.Mark(pullerror.Missing, answer)
	case answer.StatusCode == http.StatusTooManyRequests:
		return pullerror.Mark(pullerror.RateLimited, answer)
	case answer.StatusCode >= http.StatusInternalServerError:
		return pullerror.Mark(pullerror.Busy, answer)
	default:
		return answer
	}
}

type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(idleTimeout)
	return b.ReadCloser.Read(p)
}
