package cache

import (
	"os"
	"testing"

	"github.com/opencontainers/go-digest"
)

func TestPruningKeepsAllThatANamedImageNeeds(t *testing.T) {
	f := newFixture(t)
	f.wantLayer(f.open())
	old := f.open().blobPath(digest.FromBytes(f.layer))
	f.publish()
	f.wantLayer(f.open())
	unused, err := f.open().Unused([]string{f.ref})
	check(t, err)
	for _, file := range unused {
		check(t, os.Remove(file.Path))
	}
	if _, err := os.Stat(old); err == nil {
		t.Error("the layer that the tag has moved from is still there")
	}
	f.server.Close()
	f.wantLayer(f.open())
	if all, _ := f.open().Unused(nil); len(all) != 4 {
		t.Errorf("want a record, a manifest, a config and a layer; got %v", all)
	}
}
