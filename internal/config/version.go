package config

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// DefaultVersion is the Karmada release installed when none is named.
const DefaultVersion = "v1.19.2"

// SupportedVersions describes the releases that can be installed.
const SupportedVersions = "v1.15 and later v1 releases"

const oldestMinor = 15

// pairing is the Kubernetes and etcd that a Karmada minor version was released with.
// v1.15 and v1.16 get a later etcd, because theirs may not start again after a change of its members.
type pairing struct {
	sinceMinor uint
	kube, etcd string
}

var pairings = []pairing{
	{19, "v1.36.2", "3.6.8-0"},
	{17, "v1.35.2", "3.6.6-0"},
	{16, "v1.34.1", "3.6.6-0"},
	{oldestMinor, "v1.31.3", "3.6.6-0"},
}

// A version is used verbatim as an image tag, which rules out build metadata.
var releaseTag = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]{1,100})?$`)

// Tag adds the v that people leave out of a version.
func Tag(typed string) string {
	typed = strings.TrimSpace(typed)
	if typed != "" && typed[0] >= '0' && typed[0] <= '9' {
		return "v" + typed
	}
	return typed
}

// CheckVersion says why a Karmada version cannot be installed.
func CheckVersion(tag string) error {
	parsed, err := version.ParseSemantic(tag)
	if err != nil || !releaseTag.MatchString(tag) {
		return fmt.Errorf("%q is not a release tag such as %s; supported are %s", tag, DefaultVersion, SupportedVersions)
	}
	if parsed.Major() != 1 || parsed.Minor() < oldestMinor {
		return fmt.Errorf("%s is not supported; supported are %s", tag, SupportedVersions)
	}
	return nil
}

// impliedVersion is for a file written for karmadactl, which can name a release only through image tags.
// The CRDs, etcd and Kubernetes must match that release. It is empty if the tag names none.
func (c *Config) impliedVersion() string {
	if tag := TagOf(c.Image(NameControllerManager)); CheckVersion(tag) == nil {
		return tag
	}
	return ""
}

// minorOf is zero for a tag that is no v1 release.
func minorOf(tag string) uint {
	if parsed, err := version.ParseGeneric(tag); err == nil && parsed.Major() == 1 {
		return parsed.Minor()
	}
	return 0
}

// Minor is the minor version of the image that a component runs, or zero if its tag is no version.
// Karmada's own components then count as the install's version.
func (c *Config) Minor(name Name) uint {
	minor := minorOf(TagOf(c.Image(name)))
	if minor == 0 && name.IsKarmada() {
		return minorOf(c.KarmadaVersion)
	}
	return minor
}

// removedArgs has the flags of the controller manager that had no effect, with the minor version that no longer accepts each.
var removedArgs = map[string]uint{"cluster-lease-duration": 18, "cluster-lease-renew-interval-fraction": 18}

func (c *Config) isRemoved(arg Arg) bool {
	since, listed := removedArgs[arg.Name]
	return listed && c.Minor(NameControllerManager) >= since
}

func (c *Config) pairing() pairing {
	for _, p := range pairings {
		if minorOf(c.KarmadaVersion) >= p.sinceMinor {
			return p
		}
	}
	return pairings[len(pairings)-1]
}

// CRDSource is the URL or file that the CRDs come from.
func (c *Config) CRDSource() string {
	if c.CRDs != "" {
		return c.CRDs
	}
	return "https://github.com/karmada-io/karmada/releases/download/" + c.KarmadaVersion + "/crds.tar.gz"
}
