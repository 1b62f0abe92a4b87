// Package crds fetches, validates and caches the crds.tar.gz of a Karmada release.
package crds

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// Real archives are near 100 KiB packed and 1 MiB unpacked.
const (
	maxPackedBytes   = 8 << 20
	maxUnpackedBytes = 32 << 20
)

var errTooLargeUnpacked = errors.New("it unpacks to more than the limit of 32 MiB")

// required are the CRDs without which the controller manager cannot start.
var required = []string{
	"clusteroverridepolicies.policy.karmada.io",
	"clusterpropagationpolicies.policy.karmada.io",
	"clusterresourcebindings.work.karmada.io",
	"overridepolicies.policy.karmada.io",
	"propagationpolicies.policy.karmada.io",
	"resourcebindings.work.karmada.io",
	"resourceinterpretercustomizations.config.karmada.io",
	"resourceinterpreterwebhookconfigurations.config.karmada.io",
	"works.work.karmada.io",
}

// Archive is a validated crds.tar.gz.
type Archive struct {
	Packed      []byte
	Definitions []*apiextensionsv1.CustomResourceDefinition
}

// Read validates an archive. Nothing is written to disk.
func Read(source io.Reader) (*Archive, error) {
	packed, err := io.ReadAll(io.LimitReader(source, maxPackedBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(packed) > maxPackedBytes:
		return nil, errors.New("it is larger than the limit of 8 MiB")
	case len(packed) == 0:
		return nil, errors.New("it is empty")
	case strings.HasPrefix(http.DetectContentType(packed), "text/html"):
		return nil, errors.New("it is an HTML page, not a gzip archive")
	}
	archive := &Archive{Packed: packed}
	if err := archive.unpack(); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("it is incomplete")
	} else if err != nil {
		return nil, err
	}
	return archive, archive.checkComplete()
}

func (a *Archive) unpack() error {
	unzipped, err := gzip.NewReader(bytes.NewReader(a.Packed))
	if err != nil {
		return fmt.Errorf("it is not a gzip archive: %w", err)
	}
	// Reading to the end also verifies gzip's checksum.
	plain, err := io.ReadAll(io.LimitReader(unzipped, maxUnpackedBytes+1))
	if err != nil {
		return err
	}
	if len(plain) > maxUnpackedBytes {
		return errTooLargeUnpacked
	}
	var entries []*yamlFile
	for files := tar.NewReader(bytes.NewReader(plain)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return a.add(entries)
		}
		if err != nil {
			return fmt.Errorf("it is not a tar archive: %w", err)
		}
		name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
		if path.IsAbs(name) || name == ".." || strings.HasPrefix(name, "../") {
			return fmt.Errorf("its entry %q points outside the archive", header.Name)
		}
		if header.Size > maxUnpackedBytes {
			return errTooLargeUnpacked
		}
		if header.Typeflag == tar.TypeReg && isDefinition(name) {
			text, err := io.ReadAll(files)
			if err != nil {
				return fmt.Errorf("its entry %q: %w", name, err)
			}
			entries = append(entries, &yamlFile{name: name, text: text})
		}
	}
}

// isDefinition skips the patches, and the ._ files that tar adds on macOS.
func isDefinition(name string) bool {
	return strings.Contains("/"+name, "/bases/") && path.Ext(name) == ".yaml" && !strings.HasPrefix(path.Base(name), ".")
}

type yamlFile struct {
	name       string
	text       []byte
	definition apiextensionsv1.CustomResourceDefinition
	err        error
}

// add parses the entries side by side, since every run waits for that before its first request.
func (a *Archive) add(entries []*yamlFile) error {
	var group errgroup.Group
	group.SetLimit(2) // each further one would raise the peak memory
	for _, e := range entries {
		group.Go(func() error {
			e.err = yaml.Unmarshal(e.text, &e.definition)
			return nil
		})
	}
	_ = group.Wait()
	for _, e := range entries {
		switch definition := &e.definition; {
		case e.err != nil:
			return fmt.Errorf("its entry %q: %w", e.name, e.err)
		case definition.Kind != "CustomResourceDefinition" || definition.Name == "" || len(definition.Spec.Versions) == 0:
			return fmt.Errorf("its entry %q: it is not a CustomResourceDefinition", e.name)
		case a.has(definition.Name):
			return fmt.Errorf("its entry %q: it defines %s a second time", e.name, definition.Name)
		}
		a.Definitions = append(a.Definitions, &e.definition)
	}
	return nil
}

func (a *Archive) has(name string) bool {
	return slices.ContainsFunc(a.Definitions, func(d *apiextensionsv1.CustomResourceDefinition) bool { return d.Name == name })
}

func (a *Archive) checkComplete() error {
	slices.SortFunc(a.Definitions, func(x, y *apiextensionsv1.CustomResourceDefinition) int { return cmp.Compare(x.Name, y.Name) })
	for _, name := range required {
		if !a.has(name) {
			return fmt.Errorf("it lacks the CRD %s, so it is not Karmada's crds.tar.gz", name)
		}
	}
	return nil
}
