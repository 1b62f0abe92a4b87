package etcdapi

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// SeedDatabase returns an empty database that was compacted at a revision, in the form of manifests.EtcdSeed.
// An etcd that starts on it counts from there, and answers a watch from any earlier revision with "compacted".
// etcd's API cannot raise a revision, and its image may lack etcdutl, which sets the same key.
func SeedDatabase(revision int64) (string, error) {
	directory, err := os.MkdirTemp("", "karmada-install-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(directory)
	db, err := bbolt.Open(filepath.Join(directory, "db"), 0o600, &bbolt.Options{PageSize: 4096, NoSync: true})
	if err != nil {
		return "", err
	}
	defer db.Close()
	// A revision is stored as its main number, an underscore and its sub-number.
	stored := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, uint64(revision)), '_'), 0)
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket([]byte("meta"))
		if err != nil {
			return err
		}
		return errors.Join(meta.Put([]byte("scheduledCompactRev"), stored), meta.Put([]byte("finishedCompactRev"), stored))
	})
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err = errors.Join(db.View(func(tx *bbolt.Tx) error { _, err := tx.WriteTo(packer); return err }), packer.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}
