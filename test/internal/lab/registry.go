//go:build linux

package lab

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// standInHosts resolve to the hub inside a lab, which answers for them over TLS.
var standInHosts = []string{"docker.io", "index.docker.io", "registry-1.docker.io", "registry.k8s.io", "github.com"}

var registryRoute = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// RegistryHandler serves the pull half of the OCI distribution API, with ranges,
// and the CRD archives at their release URLs.
func (l *Lab) RegistryHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v2/", l.serveContent)
	mux.HandleFunc("GET /karmada-io/karmada/releases/download/{version}/crds.tar.gz", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, l.Cache.CRDs(path.Base(r.PathValue("version"))))
	})
	return mux
}

func (l *Lab) serveContent(w http.ResponseWriter, r *http.Request) {
	match := registryRoute.FindStringSubmatch(r.URL.Path)
	if match == nil {
		http.NotFound(w, r)
		return
	}
	repository, kind, reference := match[1], match[2], match[3]
	digest, file := l.findContent(repository, reference)
	switch {
	case file == "" && kind == "blobs":
		notFound(w, "BLOB_UNKNOWN", "blob unknown to registry")
	case file == "":
		notFound(w, "MANIFEST_UNKNOWN", "manifest unknown")
	case kind == "blobs":
		w.Header().Set("Docker-Content-Digest", digest.String())
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(w, r, file)
	default:
		w.Header().Set("Docker-Content-Digest", digest.String())
		serveManifest(w, r, file)
	}
}

// findContent looks up a tag or a digest. The file is empty if there is none.
func (l *Lab) findContent(repository, reference string) (digest v1.Hash, file string) {
	digest, err := v1.NewHash(reference)
	for _, s := range l.stores() {
		if err != nil {
			digest, err = s.resolve(repository, reference)
		}
	}
	for _, s := range l.stores() {
		if err == nil && exists(s.blob(digest)) {
			return digest, s.blob(digest)
		}
	}
	return v1.Hash{}, ""
}

func serveManifest(w http.ResponseWriter, r *http.Request, file string) {
	var manifest struct{ MediaType string }
	data, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(data, &manifest) != nil {
		notFound(w, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	w.Header().Set("Content-Type", manifest.MediaType)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func notFound(w http.ResponseWriter, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
}

// ServeRegistry answers on the registry's ports with handler, until the server is
// closed. Tests stage faults by stopping RegistryService and wrapping RegistryHandler.
func (l *Lab) ServeRegistry(handler http.Handler) (*http.Server, error) {
	plain, err := l.Listen(Registry)
	if err != nil {
		return nil, err
	}
	secure, err := l.Listen(net.JoinHostPort(HubIP, "443"))
	if err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	cert, key := l.ServingFiles()
	go server.Serve(plain)                //nolint:errcheck // ends when the server is closed
	go server.ServeTLS(secure, cert, key) //nolint:errcheck // likewise
	return server, nil
}

// runRegistry is the registry's process. Its log lists every request.
func (l *Lab) runRegistry() error {
	content := l.RegistryHandler()
	_, err := l.ServeRegistry(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(time.Now().Format(time.StampMilli), r.RemoteAddr, r.Method, r.URL.Path, r.Header.Get("Range"))
		content.ServeHTTP(w, r)
	}))
	if err != nil {
		return err
	}
	select {}
}
