package cache

import (
	"os"
	"path/filepath"
	"runtime"
)

// File is one that the cache holds.
type File struct {
	Path  string
	Bytes int64
}

// Unused lists the files that none of the images needs, on any architecture that nodes commonly have.
func (c *Cache) Unused(refs []string) (unused []File, err error) {
	used := map[string]bool{}
	for _, ref := range refs {
		for _, arch := range []string{"amd64", "arm64", runtime.GOARCH} {
			if _, image, found := c.loadRecord(ref, ref, arch); found {
				used[c.recordPath(ref, arch)] = true
				for _, blob := range image.Blobs() {
					used[c.blobPath(blob.Digest)] = true
				}
			}
		}
	}
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		path := filepath.Join(c.dir, entry.Name())
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !used[path] {
			unused = append(unused, File{path, info.Size()})
		}
	}
	return unused, err
}
