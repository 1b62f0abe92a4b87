package backupfile

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
)

// Write sends a backup. data is to call add with each page of etcd's keys, without their prefix.
func Write(to io.Writer, key Key, install Install, data func(add func([]*etcdapi.Entry) error) error) error {
	encrypted, err := key.encrypt(to)
	if err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(encrypted, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	w := &writer{archive: tar.NewWriter(compressed), sum: sha256.New(), install: install}
	if err := w.writeAll(data); err != nil {
		return err
	}
	for _, layer := range []io.Closer{w.archive, compressed, encrypted} {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}

type writer struct {
	archive *tar.Writer
	sum     hash.Hash
	install Install
	pages   int
}

func (w *writer) writeAll(data func(add func([]*etcdapi.Entry) error) error) error {
	header, err := json.MarshalIndent(w.install.Header, "", "  ")
	if err != nil {
		return err
	}
	if err := w.add(headerEntry, header); err != nil {
		return err
	}
	files := map[string][]byte{crdsEntry: w.install.CRDs}
	for name, content := range w.install.State.Encode() {
		files[stateDirectory+name] = []byte(content)
	}
	for name, content := range w.install.Keys.Files() {
		files[keysDirectory+name] = content
	}
	for member, kubeconfig := range w.install.EstimatorKubeconfigs {
		files[estimatorsDirectory+member] = kubeconfig
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := w.add(name, files[name]); err != nil {
			return err
		}
	}
	if err := data(w.addPage); err != nil {
		return err
	}
	return w.add(checksumEntry, fmt.Appendf(nil, "%x\n", w.sum.Sum(nil)))
}

func (w *writer) addPage(entries []*etcdapi.Entry) error {
	page, err := (&pb.RangeResponse{Kvs: entries}).Marshal()
	if err != nil {
		return err
	}
	w.pages++
	return w.add(fmt.Sprintf("%s%06d.pb", dataDirectory, w.pages), page)
}

func (w *writer) add(name string, content []byte) error {
	addToChecksum(w.sum, name, content)
	if err := w.archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600, ModTime: w.install.Taken}); err != nil {
		return err
	}
	_, err := w.archive.Write(content)
	return err
}
