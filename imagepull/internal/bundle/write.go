// Package bundle reads and writes offline bundles.
//
// A bundle is a tar of bundle.json, crds.tar.gz and an OCI layout, so other tools can read its images.
// Its last entry is the SHA-256 of every byte before that entry.
package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
)

// format is the version of the layout that Write uses, and the newest that Open reads.
const format = 1

const (
	headerName   = "bundle.json"
	crdsName     = "crds.tar.gz"
	checksumName = "sha256"
	// trailerSize covers the checksum's header and block, and the two blocks that end a tar.
	trailerSize = 4 * 512
)

type header struct {
	Format         int    `json:"format"`
	KarmadaVersion string `json:"karmadaVersion"`
}

// Contents is what goes into a bundle.
type Contents struct {
	KarmadaVersion string
	// CRDs is the release's crds.tar.gz.
	CRDs   []byte
	Images []oci.Image
	Source oci.Source
}

// Write streams a bundle. The same contents give the same bytes.
func Write(ctx context.Context, out io.Writer, contents Contents) error {
	sum := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(out, sum))
	if err := oci.WriteJSON(archive, headerName, header{format, contents.KarmadaVersion}); err != nil {
		return err
	}
	if err := oci.WriteFile(archive, crdsName, int64(len(contents.CRDs)), bytes.NewReader(contents.CRDs)); err != nil {
		return err
	}
	if err := oci.WriteLayout(ctx, archive, contents.Source, contents.Images...); err != nil {
		return err
	}
	_, err := out.Write(trailer(sum.Sum(nil)))
	return err
}

// trailer is the one valid ending for a checksum, so comparing it leaves no byte of a bundle unchecked.
func trailer(sum []byte) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	line := hex.EncodeToString(sum) + "\n"
	// Writing to memory cannot fail.
	_ = oci.WriteFile(archive, checksumName, int64(len(line)), strings.NewReader(line))
	_ = archive.Close()
	return out.Bytes()
}
