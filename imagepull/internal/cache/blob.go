package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
)

// download is a blob's file as it fills.
//
// The file has its final name from the first byte, and needs no lock: two runs write the same bytes
// at the same offsets, and each run checks the digest before a reader gets to the end.
type download struct {
	mu       sync.Mutex
	readable int64
	ended    bool
	err      error
	// changed is closed and replaced with each update.
	changed chan struct{}
}

func (d *download) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	close(d.changed)
	d.changed = make(chan struct{})
}

// await returns how many bytes can be read past an offset, once there are some, or why there will be none.
func (d *download) await(ctx context.Context, offset int64) (int64, error) {
	for ctx.Err() == nil {
		d.mu.Lock()
		readable, ended, err, changed := d.readable, d.ended, d.err, d.changed
		d.mu.Unlock()
		switch {
		case err != nil:
			return 0, err
		case readable > offset:
			return readable - offset, nil
		case ended:
			return 0, io.EOF
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

// Open reads a blob, which is downloaded unless the cache has it.
func (c *Cache) Open(ctx context.Context, image oci.Image, blob ocispec.Descriptor) (io.ReadCloser, error) {
	file, err := os.OpenFile(c.blobPath(blob.Digest), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.downloads[blob.Digest]
	if d == nil {
		d = &download{changed: make(chan struct{})}
		c.downloads[blob.Digest] = d
		c.running.Go(func() { c.finish(d, blob, c.fetch(c.lifetime, d, image.Name, blob)) })
	}
	return &blobReader{ctx: ctx, file: file, download: d}, nil
}

func (c *Cache) finish(d *download, blob ocispec.Descriptor, err error) {
	if err != nil {
		// The next reader starts a new download.
		c.mu.Lock()
		delete(c.downloads, blob.Digest)
		c.mu.Unlock()
	}
	d.update(func() { d.readable, d.ended, d.err = blob.Size, true, err })
}

func (c *Cache) fetch(ctx context.Context, d *download, ref string, blob ocispec.Descriptor) error {
	file, err := os.OpenFile(c.blobPath(blob.Digest), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	w := &blobWriter{file: file, download: d, size: blob.Size, verifier: blob.Digest.Verifier()}
	if w.offset, err = io.Copy(w.verifier, io.LimitReader(file, blob.Size)); err != nil {
		return err
	}
	if w.offset == blob.Size {
		if w.verifier.Verified() {
			return nil
		}
		w.offset, w.verifier = 0, blob.Digest.Verifier()
	}

	remote, err := newRepository(ref, c.Keyring)
	if err != nil {
		return err
	}
	retry := c.newRetry(ref)
	err = retry.Do(ctx, func() error {
		before := w.offset
		err := remote.copyBlob(ctx, w, blob, w.offset)
		if w.offset > before {
			retry.Progressed()
		}
		return err
	})
	if err == nil && !w.verifier.Verified() {
		return errors.Join(fmt.Errorf("the blob %s does not match its digest", blob.Digest), file.Truncate(0))
	}
	return err
}

// blobWriter appends to a download.
type blobWriter struct {
	file     *os.File
	download *download
	verifier digest.Verifier
	offset   int64
	size     int64
}

func (w *blobWriter) Write(p []byte) (int, error) {
	n, err := w.file.WriteAt(p, w.offset)
	_, _ = w.verifier.Write(p[:n])
	w.offset += int64(n)
	// The last byte is held back until the digest has been checked.
	w.download.update(func() { w.download.readable = min(w.offset, w.size-1) })
	return n, err
}

// blobReader reads a download as far as it has arrived, and waits for more.
type blobReader struct {
	ctx      context.Context
	file     *os.File
	download *download
	offset   int64
}

func (f *blobReader) Read(p []byte) (int, error) {
	available, err := f.download.await(f.ctx, f.offset)
	if err != nil {
		return 0, err
	}
	n, err := f.file.ReadAt(p[:min(int64(len(p)), available)], f.offset)
	f.offset += int64(n)
	if errors.Is(err, io.EOF) {
		// A download empties a file that fails its digest, and says so when it ends.
		_, err = f.download.await(f.ctx, math.MaxInt64)
		if errors.Is(err, io.EOF) {
			err = errors.New("the cached file shrank while it was read")
		}
	}
	return n, err
}

func (f *blobReader) Close() error { return f.file.Close() }
