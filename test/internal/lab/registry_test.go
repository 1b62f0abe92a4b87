//go:build linux

package lab

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRegistry(t *testing.T) {
	l := &Lab{Name: "test", Cache: Cache(t.TempDir())}
	server := httptest.NewServer(l.RegistryHandler())
	defer server.Close()
	get := func(ref string) (*remote.Descriptor, error) {
		tag, err := name.NewTag(server.Listener.Addr().String() + "/" + ref)
		check(t, err)
		return remote.Get(tag)
	}
	cached, err := random.Index(64, 1, 2)
	check(t, err)
	own, err := random.Image(64, 2)
	check(t, err)
	check(t, l.Cache.images().putIndex("docker.io/team/app:v1", cached))
	check(t, l.Tag("team/app:v1", "team/copy:v1"))
	check(t, l.Push("team/app:v1", own))

	t.Run("a new tag serves the whole of a cached index", func(t *testing.T) {
		found, err := get("team/copy:v1")
		check(t, err)
		index, err := found.ImageIndex()
		check(t, err)
		check(t, validate.Index(index))
	})
	t.Run("a lab's own image hides the cache's", func(t *testing.T) {
		found, err := get("team/app:v1")
		check(t, err)
		if want, _ := own.Digest(); found.Digest != want {
			t.Errorf("got %s, want %s", found.Digest, want)
		}
	})
	t.Run("a missing tag is refused in a registry's words", func(t *testing.T) {
		if _, err := get("team/app:v2"); err == nil || !strings.Contains(err.Error(), "MANIFEST_UNKNOWN") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a blob resumes", func(t *testing.T) {
		manifest, err := own.Manifest()
		check(t, err)
		layer := manifest.Layers[0]
		request, err := http.NewRequest(http.MethodGet, server.URL+"/v2/team/app/blobs/"+layer.Digest.String(), nil)
		check(t, err)
		request.Header.Set("Range", "bytes=10-")
		response, err := server.Client().Do(request)
		check(t, err)
		defer response.Body.Close()
		rest, err := io.Copy(io.Discard, response.Body)
		check(t, err)
		if response.StatusCode != http.StatusPartialContent || rest != layer.Size-10 {
			t.Errorf("got %s with %d of %d bytes", response.Status, rest, layer.Size)
		}
	})
}
