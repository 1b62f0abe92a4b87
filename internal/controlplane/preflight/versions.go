package preflight

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// CheckSameVersions refuses an install that is really an upgrade. Versions that were never
// verified do not count, and an install that was removed in mid-upgrade may return at either.
func CheckSameVersions(stored *state.State, wanted state.Versions, commands cmdline.Target) error {
	if stored == nil || stored.Verified.Karmada == "" {
		return nil
	}
	begun := state.VersionsOf(&stored.Config)
	for _, m := range versionChanges(stored.Verified, wanted) {
		if m.from != m.to && m.to != m.of(begun) && m.from != "" && m.to != "" {
			return fault.Refusef("%s %s is installed, and install does not change it to %s", m.what, m.from, m.to).
				WithCommand("Use", commands.Installer("upgrade", strings.Fields(fmt.Sprintf(m.flag, m.to))...))
		}
	}
	return nil
}

// UnfinishedUpgrade refuses any other operation, which would roll the new version out in no order and make a rollback impossible.
func UnfinishedUpgrade(stored *state.State, commands cmdline.Target) error {
	finish := fault.CommandHint("To finish it", commands.Installer("upgrade"))
	back := fault.CommandHint("To roll back", commands.Installer("upgrade", "--karmada-version", stored.Verified.Karmada))
	return fault.Refusef("the upgrade from %s to %s has not finished", stored.Verified.Karmada, stored.Config.KarmadaVersion).Hintf("%s\n%s", finish, back)
}

// CheckUpgrade refuses a downgrade or a skipped minor version.
func CheckUpgrade(verified, wanted state.Versions) error {
	for _, m := range versionChanges(verified, wanted) {
		from, fromErr := m.parse(m.from)
		to, toErr := m.parse(m.to)
		if fromErr != nil || toErr != nil { // the install was never verified, or a tag is not a version
			continue
		}
		if to.LessThan(from) {
			return fault.Refusef("%s %s to %s is a downgrade", m.what, m.from, m.to).
				Hintf("Older programs may not read newer data. Pass --force to do it anyway.")
		}
		if to.Major() != from.Major() || to.Minor() > from.Minor()+1 {
			return fault.Refusef("%s %s to %s skips a minor version", m.what, m.from, m.to).
				Hintf("Go to %d.%d first, or pass --force.", from.Major(), from.Minor()+1)
		}
	}
	return nil
}

type versionChange struct {
	what, flag string
	of         func(state.Versions) string
	parse      func(string) (*version.Version, error)
	from, to   string
}

func versionChanges(from, to state.Versions) []versionChange {
	all := []versionChange{
		{what: "Karmada", flag: "--karmada-version %s", parse: version.ParseSemantic, of: func(v state.Versions) string { return v.Karmada }},
		{what: "Kubernetes", flag: "--kube-image-tag %s", parse: version.ParseGeneric, of: func(v state.Versions) string { return v.Kubernetes }},
		// In etcd's 3.6.6-0 the suffix counts builds; it marks no pre-release.
		{what: "etcd", flag: "--etcd-image <repository>:%s", parse: version.ParseGeneric, of: func(v state.Versions) string { return v.Etcd }},
	}
	for i := range all {
		all[i].from, all[i].to = all[i].of(from), all[i].of(to)
	}
	return all
}

// imageTags finds a pinned image that the release's CRDs and flags were not made for. Only a tag that names a release can tell.
func (s Subject) imageTags(context.Context) []fault.Finding {
	c := s.Manifests.Config
	release := version.MustParseSemantic(c.KarmadaVersion)
	var others []string
	for _, name := range c.Enabled() {
		tag := config.TagOf(c.Image(name))
		if pinned, err := version.ParseSemantic(tag); err == nil && name.IsKarmada() && pinned.Major() == release.Major() && pinned.Minor() != release.Minor() {
			others = append(others, string(name)+":"+tag)
		}
	}
	if len(others) == 0 {
		return nil
	}
	return warning("the CRDs and flags are those of Karmada %s, but these images are of another release: %s", c.KarmadaVersion, fault.FirstFew(others)).
		hint("Leave out their tags, or name their release with --karmada-version. Supported are %s.", config.SupportedVersions)
}
