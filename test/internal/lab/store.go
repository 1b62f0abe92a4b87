//go:build linux

package lab

import (
	"context"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// A store is a directory of OCI blobs, with a file for each tag that holds its digest.
// Names are kept without their registry, so one store answers for them all.
type store string

func (s store) blob(digest v1.Hash) string {
	return filepath.Join(string(s), "blobs", digest.Algorithm, digest.Hex)
}

func (s store) tagFile(repository, tag string) string {
	return filepath.Join(string(s), "tags", repository+":"+tag)
}

func (s store) resolve(repository, tag string) (v1.Hash, error) {
	digest, err := os.ReadFile(s.tagFile(repository, tag))
	if err != nil {
		return v1.Hash{}, err
	}
	return v1.NewHash(string(digest))
}

func (s store) digest(ref string) (v1.Hash, error) {
	tag, err := name.NewTag(ref)
	if err != nil {
		return v1.Hash{}, err
	}
	return s.resolve(tag.RepositoryStr(), tag.TagStr())
}

func (s store) tag(ref string, digest func() (v1.Hash, error)) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	hash, err := digest()
	if err != nil {
		return err
	}
	return writeFile(s.tagFile(tag.RepositoryStr(), tag.TagStr()), []byte(hash.String()))
}

func (s store) putIndex(ref string, index v1.ImageIndex) error {
	if err := layout.Path(s).WriteIndex(index); err != nil {
		return err
	}
	return s.tag(ref, index.Digest)
}

// stores are what the registry serves: this lab's own images before the cache's.
func (l *Lab) stores() []store { return []store{l.ownImages(), l.Cache.images()} }

func (l *Lab) ownImages() store { return store(l.Path("images")) }

// Push adds an image to this lab's registry alone, over any of the same name.
func (l *Lab) Push(ref string, image v1.Image) error {
	if err := layout.Path(l.ownImages()).WriteImage(image); err != nil {
		return err
	}
	return l.ownImages().tag(ref, image.Digest)
}

// PushIndex is Push for an image of several platforms.
func (l *Lab) PushIndex(ref string, index v1.ImageIndex) error {
	return l.ownImages().putIndex(ref, index)
}

// Tag gives an image another name in this lab's registry alone.
func (l *Lab) Tag(from, to string) error {
	return l.ownImages().tag(to, func() (v1.Hash, error) { return l.Digest(from) })
}

// Digest is the digest that the registry gives for a tag.
func (l *Lab) Digest(ref string) (v1.Hash, error) {
	if digest, err := l.ownImages().digest(ref); err == nil {
		return digest, nil
	}
	return l.Cache.images().digest(ref)
}

// Preload pulls images onto a node behind the kubelet's back.
func (l *Lab) Preload(ctx context.Context, node string, images ...string) error {
	for _, image := range images {
		if err := run(l.NodeCommand(ctx, node, "ctr", pullArgs(image)...)); err != nil {
			return err
		}
	}
	return nil
}

func pullArgs(image string) []string {
	return []string{"-n", "k8s.io", "images", "pull", "--hosts-dir", registryHostsDir, image}
}
