package cache

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
)

// record holds the last known digest of a name.
type record struct {
	// Top is the digest that the name gave: that of an index, or of Target itself.
	Top    digest.Digest      `json:"top"`
	Target ocispec.Descriptor `json:"target"`
}

func (c *Cache) recordPath(key, arch string) string {
	return filepath.Join(c.dir, "name-"+digest.FromString(key+" "+arch).Encoded())
}

func (c *Cache) blobPath(id digest.Digest) string {
	return filepath.Join(c.dir, id.Algorithm().String()+"-"+id.Encoded())
}

// saveRecord needs no atomic writes: loadRecord ignores an incomplete record or manifest.
func (c *Cache) saveRecord(key string, top digest.Digest, image oci.Image, manifest []byte) error {
	data, err := json.Marshal(record{top, image.Target})
	if err != nil {
		return err
	}
	if err := c.put(image.Target.Digest, manifest); err != nil {
		return err
	}
	return os.WriteFile(c.recordPath(key, image.Arch), data, 0o600)
}

// put never empties the file, because another run may be reading it.
func (c *Cache) put(id digest.Digest, data []byte) error {
	file, err := os.OpenFile(c.blobPath(id), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

func (c *Cache) loadRecord(key, ref, arch string) (top digest.Digest, image oci.Image, found bool) {
	var r record
	data, err := os.ReadFile(c.recordPath(key, arch))
	if err != nil || json.Unmarshal(data, &r) != nil || r.Target.Digest.Validate() != nil {
		return "", oci.Image{}, false
	}
	manifest, err := os.ReadFile(c.blobPath(r.Target.Digest))
	if err == nil {
		image, err = oci.NewImage(ref, arch, r.Target, manifest)
	}
	return r.Top, image, err == nil
}
