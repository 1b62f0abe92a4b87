package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const (
	fileAPIVersion = "config.karmada.io/v1alpha1"
	fileKind       = "KarmadaInitConfig"
	maxFileBytes   = 1 << 20
)

type file struct {
	metav1.TypeMeta
	Spec Config `json:"spec"`
}

// File is a config file that has been read. It holds only the settings that the file names.
type File struct {
	path string
	// directory is where its relative paths start. It is empty for a pipe, which leaves them to the working directory.
	directory string
	canonical json.RawMessage
	// positions are by the key's standard path, whatever spelling the file uses.
	positions map[string]position
}

// position is where a file has a value.
type position struct {
	line int
	key  string
}

// lineError is an error at a known line of the file.
type lineError struct {
	line int
	text string
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.text) }

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Sprintf(format, args...)}
}

// Load reads a config file.
func Load(path string) (*File, error) {
	source, err := os.Open(ExpandHome(path))
	if err != nil {
		return nil, fault.Usagef("cannot read the config: %v", err)
	}
	defer source.Close()
	f, err := parse(source)
	if at, ok := errors.AsType[lineError](err); ok {
		return nil, fault.Usagef("%s:%d: %s", path, at.line, at.text)
	} else if err != nil {
		return nil, fault.Usagef("config %s: %v", path, err)
	}
	f.path = path
	absolute, err := filepath.Abs(source.Name())
	// /dev/stdin is a regular file if the shell has redirected one.
	if info, _ := source.Stat(); info != nil && info.Mode().IsRegular() && !slices.Contains([]string{"/dev", "/dev/fd"}, filepath.Dir(absolute)) {
		f.directory = filepath.Dir(absolute)
	}
	return f, err
}

// position finds a setting in the file. f may be nil.
func (f *File) position(s setting) (position, bool) {
	if f == nil {
		return position{}, false
	}
	at := cmp.Or(f.positions["spec."+s.key+s.item], f.positions["spec."+s.key])
	return at, at.line > 0
}

// over returns the file's settings, with the given defaults for those that it leaves out.
func (f *File) over(defaults Config) Config {
	parsed, _ := f.decode(defaults) // parse has decoded it before, so this cannot fail
	c := parsed.Spec
	c.KarmadaVersion = cmp.Or(f.version(), defaults.KarmadaVersion)
	c.StartPathsAt(f.directory)
	return c
}

// version is the Karmada release that the file names, or "". f may be nil.
func (f *File) version() string {
	if f == nil {
		return ""
	}
	unversioned := Default()
	unversioned.KarmadaVersion = ""
	parsed, _ := f.decode(unversioned)
	return cmp.Or(parsed.Spec.KarmadaVersion, parsed.Spec.impliedVersion())
}

func (f *File) decode(defaults Config) (file, error) {
	parsed := file{Spec: defaults.Clone()}
	err := json.Unmarshal(f.canonical, &parsed)
	return parsed, err
}

// parse reads a KarmadaInitConfig, as YAML or JSON.
func parse(source io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, errors.New("it is larger than the limit of 1 MiB")
	}
	root, err := soleDocument(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, withLikelyCause(err, data)
	}
	reader := treeReader{budget: maxFileBytes, positions: map[string]position{}}
	canonical, err := reader.read(root, reflect.TypeFor[file](), "")
	if err != nil {
		return nil, err
	}

	f := &File{canonical: canonical, positions: reader.positions}
	parsed, err := f.decode(Default())
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(parsed.Kind, fileKind) || !strings.EqualFold(parsed.APIVersion, fileAPIVersion) {
		return nil, fmt.Errorf("it must have apiVersion: %s and kind: %s, not %q and %q", fileAPIVersion, fileKind, parsed.APIVersion, parsed.Kind)
	}
	if etcd := parsed.Spec.Etcd; etcd.IsExternal() && !reflect.DeepEqual(etcd.Local, Default().Etcd.Local) {
		return nil, errorAt(f.positions["spec.etcd"].line, "spec.etcd has both local and external; remove one of them")
	}
	for i, member := range parsed.Spec.Members {
		if at := f.positions[fmt.Sprintf("spec.members[%d]", i)]; !member.HasCredentials() {
			return nil, errorAt(at.line, "%s needs a kubeconfig or a context", at.key)
		}
	}
	return f, nil
}

// pasteErrors come from copying YAML from a web page or a chat. The parser's messages do not explain them.
var pasteErrors = []struct {
	mark  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{A0}`), "has a no-break space; use a plain one"},
}

func withLikelyCause(err error, data []byte) error {
	for _, mistake := range pasteErrors {
		if at := mistake.mark.FindIndex(data); at != nil {
			return fmt.Errorf("%w (line %d %s)", err, 1+bytes.Count(data[:at[0]], []byte("\n")), mistake.cause)
		}
	}
	return err
}

func soleDocument(source io.Reader) (*yamltree.Node, error) {
	var sole *yamltree.Node
	for decoder := yamltree.NewDecoder(source); ; {
		var document yamltree.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && sole == nil:
			return nil, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return sole, nil
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case sole != nil:
			return nil, errorAt(document.Line, "a second YAML document starts; the file must have only one")
		default:
			sole = document.Content[0]
		}
	}
}
