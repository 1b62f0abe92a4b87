package crds

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

type entry struct{ name, text string }

func definition(name string) entry {
	return entry{"crds/bases/group/" + name + ".yaml", fmt.Sprintf("---\nkind: CustomResourceDefinition\nmetadata: {name: %s}\nspec: {versions: [{name: v1}]}\n", name)}
}

func release(more ...entry) []entry {
	for _, name := range required {
		more = append(more, definition(name))
	}
	return more
}

// Writes to a buffer do not fail.
func tarred(entries []entry) []byte {
	var plain bytes.Buffer
	files := tar.NewWriter(&plain)
	for _, e := range entries {
		_ = files.WriteHeader(&tar.Header{Name: e.name, Size: int64(len(e.text))})
		_, _ = io.WriteString(files, e.text)
	}
	_ = files.Close()
	return plain.Bytes()
}

func zipped(plain []byte) []byte {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = zip.Write(plain)
	_ = zip.Close()
	return packed.Bytes()
}

func packed(entries []entry) []byte { return zipped(tarred(entries)) }

func TestOnlyDefinitionsAreRead(t *testing.T) {
	archive, err := Read(bytes.NewReader(packed(release(
		entry{"crds/patches/webhook_in_x.yaml", "caBundle: {{caBundle}}"}, entry{"crds/bases/group/._x.yaml", "\x00\x05"}, entry{"./crds/kustomization.yaml", "a: b"},
	))))
	if err != nil || len(archive.Definitions) != len(required) {
		t.Fatalf("got %v, %v", archive, err)
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestBadArchivesAreRefusedWithTheCause(t *testing.T) {
	damaged := packed(release())
	damaged[len(damaged)-6] ^= 1
	for _, test := range []struct {
		data []byte
		want string
	}{
		{nil, "it is empty"},
		{[]byte("\n<!DOCTYPE html><title>Sign in</title>"), "HTML page"},
		{[]byte(`{"message": "Not Found"}`), "not a gzip archive"},
		{zipped(bytes.Repeat([]byte("text\n"), 200)), "not a tar archive"},
		{damaged, "checksum"},
		{zipped(tarred(release())[:1600]), "incomplete"},
		{zipped(make([]byte, maxUnpackedBytes+1)), "limit of 32 MiB"},
		{packed(release(entry{"../up", ""})), "points outside"},
		{packed(release(entry{"crds/../../up", ""})), "points outside"},
		{packed(release(entry{`crds\..\..\up`, ""})), "points outside"},
		{packed(release(entry{"/etc/file", ""})), "points outside"},
		{packed(release()[1:]), "lacks the CRD " + required[0]},
		{packed(release(definition(required[0]))), "a second time"},
		{packed(release(entry{"crds/bases/pod.yaml", "kind: Pod"})), "not a CustomResourceDefinition"},
	} {
		if _, err := Read(bytes.NewReader(test.data)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
	if _, err := Read(endless{}); err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Errorf("an endless file: %v", err)
	}
}

func TestAnArchiveCutAnywhereIsRefused(t *testing.T) {
	whole := packed(release())
	for size := 1; size < len(whole); size++ {
		if _, err := Read(bytes.NewReader(whole[:size])); err == nil || !strings.Contains(err.Error(), "incomplete") {
			t.Fatalf("%d of %d bytes: %v", size, len(whole), err)
		}
	}
}

// FuzzRead mutates the tar, since gzip's checksum would stop every mutation of the packed file.
func FuzzRead(f *testing.F) {
	f.Add(tarred(release()))
	f.Add(tarred([]entry{definition("a"), {"../" + strings.Repeat("long", 40), "x"}}))
	f.Fuzz(func(t *testing.T, plain []byte) {
		archive, err := Read(bytes.NewReader(zipped(plain)))
		if err != nil {
			return
		}
		for _, name := range required {
			if !archive.has(name) {
				t.Errorf("accepted without %s", name)
			}
		}
	})
}

func fetch(t *testing.T, c config.Config) (said string, err error) {
	_, err = Fetch(t.Context(), &c, func(body event.Body) { said += fmt.Sprint(body) })
	return fmt.Sprint(said, err), err
}

func TestDownloads(t *testing.T) {
	var tries atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/busy":
			if tries.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		case "/labelled":
			w.Header().Set("Content-Encoding", "gzip")
		case "/portal":
			_, _ = io.WriteString(w, "<html>Sign in</html>")
			return
		case "/forbidden":
			w.WriteHeader(http.StatusForbidden)
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(packed(release()))
	}))
	defer server.Close()
	for path, want := range map[string]string{"/busy": "<nil>", "/labelled": "<nil>", "/portal": "HTML page", "/forbidden": "HTTP 403", "/missing": "HTTP 404"} {
		c := config.Default()
		c.CRDs = strings.Replace(server.URL, "//", "//me:hunter2@", 1) + path + "?token=hunter2"
		if said, _ := fetch(t, c); !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("%s: got %s, want %q and no password", path, said, want)
		}
	}
}

// github answers in place of the network.
type github struct{ asked []string }

func (g *github) RoundTrip(request *http.Request) (*http.Response, error) {
	g.asked = append(g.asked, request.URL.String())
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(packed(release())))}, nil
}

func TestAReleaseIsCachedAndADamagedCacheIsReplaced(t *testing.T) {
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	site, real := &github{}, http.DefaultClient
	http.DefaultClient = &http.Client{Transport: site}
	t.Cleanup(func() { http.DefaultClient = real })

	c := config.Default()
	c.KarmadaVersion = "v1.19.0-rc.0"
	for run, want := range []int{1, 1, 2} {
		if run == 2 {
			_ = os.Truncate(cachePath(c.CRDSource()), 50)
		}
		if _, err := fetch(t, c); err != nil || len(site.asked) != want {
			t.Fatalf("run %d: %v after %v", run, err, site.asked)
		}
	}
	if want := "https://github.com/karmada-io/karmada/releases/download/v1.19.0-rc.0/crds.tar.gz"; site.asked[0] != want {
		t.Errorf("asked for %s", site.asked[0])
	}
}

func TestABareFileName(t *testing.T) {
	directory := t.TempDir()
	t.Chdir(directory)
	c := config.Default()
	c.CRDs = "crds.tar.gz"
	if _, err := fetch(t, c); err == nil || !strings.Contains(err.Error(), "cannot read the CRDs") {
		t.Errorf("with no file: %v", err)
	}
	_ = os.WriteFile(filepath.Join(directory, c.CRDs), packed(release()), 0o600)
	if _, err := fetch(t, c); err != nil {
		t.Error(err)
	}
}
