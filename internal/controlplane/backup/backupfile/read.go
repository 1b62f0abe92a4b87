package backupfile

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// maxEntry is well above the largest page that Write is given. It also bounds the decompressor's memory.
const maxEntry = 32 << 20

// File is a backup whose every byte has been checked.
type File struct {
	Install
	Path     string
	Checksum string
	// Objects is the number of etcd's keys, and Members the names of the clusters among them.
	Objects int
	Members []string
	DataID  types.UID

	key Key
	// open starts to read it again.
	open func() (io.ReadCloser, error)
}

// Open reads a whole backup. Every error is a refusal.
func Open(path string, key Key) (*File, error) {
	return check(&File{Path: path, key: key, open: func() (io.ReadCloser, error) { return openRegular(path) }})
}

// OpenStream is Open for a pipe. It copies that, as it is, to an empty file, since a backup is read twice.
func OpenStream(stream io.Reader, spool *os.File, key Key) (*File, error) {
	size, err := io.Copy(spool, stream)
	if err != nil {
		return nil, fault.Refusef("cannot keep the backup in a temporary file: %v", err).Hintf("Set TMPDIR to a directory with room for it.")
	}
	if size == 0 {
		return nil, fault.Refusef("standard input is empty").Hintf("Check the program that should send the backup.")
	}
	return check(&File{Path: "<stdin>", key: key, open: func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(spool, 0, size)), nil }})
}

func check(f *File) (*File, error) {
	path := f.Path
	f.EstimatorKubeconfigs = map[string][]byte{}
	stateFiles, keyFiles := map[string]string{}, map[string][]byte{}
	var err error
	f.Checksum, err = f.each(func(name string, content []byte) error {
		switch directory, base, _ := strings.Cut(name, "/"); directory + "/" {
		case headerEntry + "/":
			return f.readHeader(content)
		case crdsEntry + "/":
			f.CRDs = content
		case stateDirectory:
			stateFiles[base] = string(content)
		case keysDirectory:
			keyFiles[base] = content
		case estimatorsDirectory:
			f.EstimatorKubeconfigs[base] = content
		case dataDirectory:
			return eachPage(content, f.count)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if f.State, err = state.Decode(stateFiles, path); err != nil {
		return nil, err
	}
	f.Keys = pki.Keys{}
	f.Keys.AddFiles(keyFiles)
	if f.DataID == "" || f.Keys[pki.CA].Key == nil {
		return nil, fault.Refusef("the backup %s holds no data, or no keys", path)
	}
	return f, nil
}

func (f *File) readHeader(content []byte) error {
	// The format alone is read first, since a newer one may have changed any other field.
	var versioned struct{ Format int }
	if err := json.Unmarshal(content, &versioned); err == nil && versioned.Format > Format {
		return fault.Refusef("the backup %s has format %d, and this release reads up to format %d", f.Path, versioned.Format, Format).
			Hintf("A newer karmada-install wrote it; use that release or a later one. Nothing was changed.")
	}
	return json.Unmarshal(content, &f.Header)
}

func (f *File) count(page []*etcdapi.Entry) error {
	f.Objects += len(page)
	for _, entry := range page {
		if name, isCluster := strings.CutPrefix(string(entry.Key), clustersKey); isCluster {
			f.Members = append(f.Members, name)
		} else if string(entry.Key) == IdentityKey {
			f.DataID = Identity(entry.Value)
		}
	}
	return nil
}

func eachPage(content []byte, see func([]*etcdapi.Entry) error) error {
	var page pb.RangeResponse
	if err := page.Unmarshal(content); err != nil {
		return err
	}
	return see(page.Kvs)
}

// Data reads the file again, and passes on each page of etcd's keys, without their prefix.
func (f *File) Data(see func([]*etcdapi.Entry) error) error {
	var failure error
	checksum, err := f.each(func(name string, content []byte) error {
		if strings.HasPrefix(name, dataDirectory) {
			failure = eachPage(content, see)
		}
		return failure
	})
	switch {
	case failure != nil:
		return failure
	case err != nil || checksum != f.Checksum:
		return fault.New("the backup %s has changed since it was checked", f.Path).Hintf("Run the same command again.")
	}
	return nil
}

// each passes on every entry, and returns the checksum if that is right.
func (f *File) each(see func(name string, content []byte) error) (checksum string, err error) {
	file, err := f.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	decrypted, err := f.key.decrypt(bufio.NewReader(file), f.Path)
	if err != nil {
		return "", err
	}
	decompressed, err := zstd.NewReader(decrypted, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxEntry))
	if err != nil {
		return "", err
	}
	defer decompressed.Close()
	checksum, err = readArchive(decompressed, see)
	if _, explained := errors.AsType[*fault.Fault](err); explained || err == nil {
		return checksum, err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = errors.New("it ends too early")
	}
	return "", fault.Refusef("the backup %s is damaged: %v", f.Path, err).Hintf("Use another copy, or an earlier backup. Nothing was changed.")
}

func readArchive(source io.Reader, see func(name string, content []byte) error) (checksum string, err error) {
	sum := sha256.New()
	for archive, first := tar.NewReader(source), true; ; first = false {
		header, err := archive.Next()
		switch {
		case err != nil:
			return "", err
		case first && header.Name != headerEntry:
			return "", fmt.Errorf("it does not begin with %s", headerEntry)
		case header.Size > maxEntry:
			return "", fmt.Errorf("its entry %q is larger than the limit of 32 MiB", header.Name)
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(archive, content); err != nil {
			return "", err
		}
		if header.Name == checksumEntry {
			checksum = fmt.Sprintf("%x", sum.Sum(nil))
			if string(content) != checksum+"\n" {
				return "", errors.New("its checksum does not match")
			}
			_, err = io.Copy(io.Discard, io.LimitReader(source, maxEntry)) // zstd and age verify the data only when it is read to its end
			return checksum, err
		}
		addToChecksum(sum, header.Name, content)
		if err := see(header.Name, content); err != nil {
			return "", err
		}
	}
}

// openRegular refuses a pipe, since a backup is read twice: to check it, and to load it.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Refusef("%s is not a regular file", path).Hintf("Give the file that backup wrote, or - to read standard input.")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Refusef("cannot read the backup: %v", err)
	}
	return file, nil
}
