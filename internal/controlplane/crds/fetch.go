package crds

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
)

// Open reads a local archive.
func Open(path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Usagef("cannot read the CRDs: %v", err).Hintf("--crds takes a file, or a URL that starts with https://.")
	}
	defer file.Close()
	archive, err := Read(file)
	if err != nil {
		return nil, fault.Usagef("cannot use the CRD archive %s: %v", path, err).Hintf("Download crds.tar.gz from the Karmada release again.")
	}
	return archive, nil
}

// Fetch returns the CRDs that a config names. A release's own archive never changes, so it is cached.
func Fetch(ctx context.Context, c *config.Config, emit event.Sink) (*Archive, error) {
	source := c.CRDSource()
	if !config.IsURL(source) {
		return Open(source)
	}
	if c.CRDs != "" {
		return download(ctx, source, stallLimit, emit)
	}
	cached := cachePath(source)
	if archive, err := Open(cached); err == nil {
		return archive, nil
	}
	archive, err := download(ctx, source, stallLimit, emit)
	if err == nil && cached != "" {
		_ = privatefile.Write(cached, archive.Packed) // a failure costs only another download
	}
	return archive, err
}

func cachePath(source string) string {
	directory, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(directory, "karmada-install", "crds", fmt.Sprintf("%x.tar.gz", sha256.Sum256([]byte(source))))
}

const (
	attempts = 4
	// stallLimit is how long a server may send nothing before the download starts again.
	stallLimit = 20 * time.Second
)

func download(ctx context.Context, source string, stallLimit time.Duration, emit event.Sink) (*Archive, error) {
	address, err := url.Parse(source)
	if err != nil {
		return nil, fault.Usagef("the address of the CRDs (--crds, or spec.karmadaCRDs in a config file) is not a valid URL")
	}
	// Both may hold a credential.
	address.User, address.RawQuery = nil, ""
	emit.Infof("Fetching the CRDs from %s", address)

	var packed []byte
	err = retry.Do(ctx, 500*time.Millisecond, 2*time.Second, func(attempt int) (again bool, err error) {
		packed, err = get(ctx, source, stallLimit)
		again = attempt < attempts && isTemporary(err) && ctx.Err() == nil
		if again {
			emit.Warnf("Trying %s again: %v", address, err)
		}
		return again, err
	})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if errors.Is(err, status(http.StatusNotFound)) {
		return nil, fault.New("there is no %s (HTTP 404)", address).
			Hintf("Check --karmada-version against https://github.com/karmada-io/karmada/releases, or pass --crds.")
	}
	if err != nil {
		return nil, fault.New("cannot download %s: %v", address, err).
			Hintf("Set HTTPS_PROXY, or download the file elsewhere and pass it with --crds.")
	}
	archive, err := Read(bytes.NewReader(packed))
	if err != nil {
		return nil, fault.New("cannot use the CRD archive %s: %v", address, err).
			Hintf("A proxy may have answered instead of the server. Download the file elsewhere and pass it with --crds.")
	}
	return archive, nil
}

type status int

func (s status) Error() string { return fmt.Sprintf("HTTP %d %s", int(s), http.StatusText(int(s))) }

func isTemporary(err error) bool {
	if code, answered := errors.AsType[status](err); answered {
		return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	return err != nil
}

func get(ctx context.Context, source string, stallLimit time.Duration) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("the server has sent nothing for %s", stallLimit)) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	// Otherwise a server that labels the file as gzip-encoded gets it unpacked on the way.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a credential
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, status(response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(watchedReader{response.Body, func() { watchdog.Reset(stallLimit) }}, maxPackedBytes+1))
}

type watchedReader struct {
	io.Reader
	onRead func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.onRead()
	return r.Reader.Read(p)
}
