package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Flags is what the command line gives.
type Flags struct {
	// FlagSet has the command's flags. Only those that were typed count.
	*pflag.FlagSet
	Kubeconfig, Context string
	// Namespace is nil unless it was typed.
	Namespace *string
	// DiscoveredKind is the kind cluster to use because there is no current context.
	DiscoveredKind string
	// BundleVersions reads those of a bundle.
	BundleVersions func(path string) (BundleVersions, error)
	// CheckIgnorable validates the names of preflight checks.
	CheckIgnorable func(names []string) error
}

// BundleVersions are those of the images in a bundle.
type BundleVersions struct{ Karmada, Etcd string }

// TakesAllSettings is false for a command that must not change the install's other settings, whatever the file holds.
func TakesAllSettings(flags *pflag.FlagSet) bool { return flags.Lookup("karmada-version") != nil }

// Sources are all that settings can come from. Only Flags is required.
type Sources struct {
	Flags Flags
	// File is what ConfigPath holds.
	File       *File
	ConfigPath string
	Stored     *Stored
	// Backup has the settings of a backup that is being restored.
	Backup *Config
	// Chosen are the wizard's answers. They hold the file, the flags and the stored settings already,
	// unless ChosenWithoutStored says that the host was not running then.
	Chosen              *Config
	ChosenWithoutStored bool
	// AddsNames keeps the stored external names of the certificate beside those that are given.
	AddsNames bool

	// ChooseStorage sets the storage that suits the host, if no other source names one.
	ChooseStorage func(*Config)
	// MappedNodePort is the only node port that this machine can reach, on a kind host.
	MappedNodePort int32
}

// Resolve returns the validated settings of a run. It is the only place that knows what overrides what. From the weakest:
// the defaults, the host's storage, the file or else the stored settings or a backup's, the bundle's version, the flags, kind's port.
func Resolve(s Sources) (c Config, err error) {
	stored := s.Stored.restoring(s.Backup)
	switch {
	case s.Chosen == nil:
		c, err = merge(stored, s.File, s.Flags)
		fromDefaults := stored == nil || s.File != nil && !stored.HoldsData
		if err == nil && fromDefaults && s.ChooseStorage != nil && leavesStorageOpen(s.File, s.Flags.FlagSet) {
			s.ChooseStorage(&c)
		}
	case s.ChosenWithoutStored && stored != nil:
		// The answers count as the flags of the command that the wizard has shown.
		flags := Flags{FlagSet: new(Default()).Flags(), BundleVersions: s.Flags.BundleVersions, CheckIgnorable: s.Flags.CheckIgnorable}
		flags.ParseErrorsAllowlist.UnknownFlags = true // it has no flags for the host or the namespace
		words, _ := s.Chosen.CommandLine()
		if err = flags.Parse(words); err == nil {
			c, err = merge(stored, nil, flags)
		}
	default:
		c = s.Chosen.Clone()
	}
	if names := &c.Certificates; s.AddsNames && stored != nil {
		names.ExternalDNS = union(stored.Config.Certificates.ExternalDNS, names.ExternalDNS)
		names.ExternalIP = union(stored.Config.Certificates.ExternalIP, names.ExternalIP)
	}
	if api := &c.Components.APIServer; s.MappedNodePort != 0 && api.ServiceType == corev1.ServiceTypeNodePort {
		api.Networking.Port = s.MappedNodePort
	}
	return c, err
}

func union(first, second []string) []string {
	return slices.Concat(first, slices.DeleteFunc(slices.Clone(second), func(name string) bool { return slices.Contains(first, name) }))
}

// merge puts the flags over the file or the stored settings, and validates the result. stored and file may be nil.
func merge(stored *Stored, file *File, flags Flags) (Config, error) {
	c, fromStored := Default(), false
	switch {
	case file != nil && TakesAllSettings(flags.FlagSet):
		c = file.over(stored.fileDefaults())
	case stored != nil && flags.Changed("karmada-version"):
		c, fromStored = stored.at(Tag(flags.text("karmada-version"))), true
	case stored != nil:
		c, fromStored = stored.Config.Clone(), true
	}
	mismatch := c.followBundle(file, flags, fromStored)
	c.hostFromFile(file)
	beforeFlags := c.Clone()
	overlayErr := c.Overlay(flags.FlagSet)
	c.hostFromFlags(flags)
	if mismatch != nil {
		return c, mismatch
	}

	overridden := Diff(beforeFlags, c)
	unread := c.Components.APIServer.readFiles()
	found := append(unread, c.newProblems(stored)...)
	if err := flags.CheckIgnorable(c.IgnoreChecks); err != nil {
		found.addf(named("ignoreChecks", "--ignore-checks"), "%s", strings.TrimPrefix(err.Error(), "--ignore-checks: "))
	}
	if err := errors.Join(overlayErr, found.locate(file, flags, overridden)); err != nil {
		return c, fault.Usagef("%v", err)
	}
	return c, nil
}

// ResolveHost returns the defaults, with the host and the namespace that the file and the flags name. file may be nil.
func ResolveHost(file *File, flags Flags) (Config, error) {
	c := Default()
	c.hostFromFile(file)
	c.hostFromFlags(flags)
	if name := c.HostCluster.KindCluster(); name != "" {
		var found problems
		found.check(kindNameSetting, CheckKindName(name))
		if err := found.locate(file, flags, nil); err != nil {
			return c, fault.Usagef("%v", err)
		}
	}
	return c, nil
}

// leavesStorageOpen reports whether the user could name a storage mode for etcd, and has not. file may be nil.
func leavesStorageOpen(file *File, flags *pflag.FlagSet) bool {
	_, inFile := file.position(storageModeSetting)
	return TakesAllSettings(flags) && !flags.Changed("etcd-storage-mode") && !inFile
}

func (f Flags) text(name string) string {
	value, _ := f.GetString(name) // empty if the command has no such flag
	return value
}

// followBundle moves the settings to the version of the bundle, if there is one.
// A bundle that cannot be read is left for the check phase to refuse, so that the run's events report it.
func (c *Config) followBundle(file *File, flags Flags, fromStored bool) error {
	bundled, err := flags.BundleVersions(ExpandHome(cmp.Or(flags.text("bundle"), c.Images.Bundle)))
	version := bundled.Karmada
	if version == "" || err != nil {
		return nil
	}
	var asked string
	if flags.Changed("karmada-version") {
		asked = flags.text("karmada-version")
	} else if TakesAllSettings(flags.FlagSet) {
		asked = file.version()
	}
	if asked != "" && Tag(asked) != version {
		return fault.Usagef("the bundle holds Karmada %s, not %s", version, asked).Hintf("Leave out the version: the bundle decides it.")
	}
	if fromStored {
		c.MoveTo(version)
	}
	c.KarmadaVersion = version
	// The bundle may have been saved when this Karmada had another default etcd.
	if c.Etcd.Local.Version == "" && bundled.Etcd != c.etcdTag() {
		c.Etcd.Local.Version = bundled.Etcd
	}
	return nil
}

// hostFromFile takes from the file only where the install is.
func (c *Config) hostFromFile(file *File) {
	if file == nil {
		return
	}
	given := file.over(Default())
	given.HostCluster.Domain = c.HostCluster.Domain
	c.HostCluster, c.DataPath, c.Components.APIServer.Networking.Namespace = given.HostCluster, given.DataPath, given.Namespace()
}

func (c *Config) hostFromFlags(flags Flags) {
	host := &c.HostCluster
	host.Kubeconfig, host.Context = cmp.Or(ExpandHome(flags.Kubeconfig), host.Kubeconfig), cmp.Or(flags.Context, host.Context)
	if flags.Namespace != nil {
		c.Components.APIServer.Networking.Namespace = *flags.Namespace
	}
	host.KindName = cmp.Or(flags.text("kind-name"), flags.DiscoveredKind, host.KindName)
	if flags.Changed("kind") {
		host.Kind, _ = flags.GetBool("kind")
	} else if flags.DiscoveredKind != "" || slices.ContainsFunc([]string{"kind-name", "kind-image", "kind-workers", "kind-members"}, flags.Changed) {
		host.Kind = true
	}
}
