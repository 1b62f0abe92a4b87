package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// Clone returns a copy that shares nothing with c.
func (c *Config) Clone() Config {
	var clone Config
	// A Config holds only what JSON can carry, so neither call fails.
	data, _ := json.Marshal(c)
	_ = json.Unmarshal(data, &clone)
	return clone
}

// Lasting is the part of c that is stored in the host: the user's choices and the
// etcd and Kubernetes versions in use, but nothing that belongs to this machine or this run.
func (c *Config) Lasting() Config {
	lasting := c.Clone()
	for _, path := range lasting.localPaths() {
		*path = ""
	}
	if source, err := url.Parse(lasting.CRDs); err != nil || source.User != nil || source.RawQuery != "" {
		lasting.CRDs = "" // the URL may hold a credential
	}
	for i := range lasting.Members {
		lasting.Members[i].Context = ""
	}
	lasting.HostCluster = HostCluster{Domain: c.HostCluster.Domain}
	lasting.Images.KubeTag, lasting.Etcd.Local.Version = c.KubeTag(), c.etcdTag()
	lasting.Etcd.Local.OrphanedData, lasting.Etcd.StartEmpty, lasting.IgnoreChecks = "", false, nil
	return lasting
}

// Stored is what the host has recorded about the settings of an install.
type Stored struct {
	Config Config
	// BeforeUpgrade is the config that last passed verification, if an upgrade from it is unfinished.
	BeforeUpgrade *Config
	HoldsData     bool
}

// restoring returns the settings that a restore starts from. They are the backup's, except that an install
// with data keeps its storage, its address and the keys of its backups. s and backup may be nil.
func (s *Stored) restoring(backup *Config) *Stored {
	if backup == nil {
		return s
	}
	restored := &Stored{Config: backup.Clone()}
	if s != nil && s.HoldsData {
		c, kept := &restored.Config, s.Config.Clone()
		kept.Components.APIServer.Component = c.Components.APIServer.Component
		c.Etcd, c.Certificates, c.HostCluster, c.Components.APIServer = kept.Etcd, kept.Certificates, kept.HostCluster, kept.Components.APIServer
		c.Backup, restored.HoldsData = kept.Backup, true
	}
	return restored
}

// at is the stored config at a Karmada version. Rolling back an unfinished upgrade undoes its other changes too,
// except a move to another minor version of etcd: the older one could not start on the data.
func (s *Stored) at(karmada string) Config {
	if s.BeforeUpgrade == nil || s.BeforeUpgrade.KarmadaVersion != karmada {
		c := s.Config.Clone()
		c.MoveTo(karmada)
		return c
	}
	c := s.BeforeUpgrade.Clone()
	before, beforeErr := version.ParseMajorMinor(TagOf(c.Image(NameEtcd)))
	current, currentErr := version.ParseMajorMinor(TagOf(s.Config.Image(NameEtcd)))
	if beforeErr == nil && currentErr == nil && before.LessThan(current) {
		c.Etcd.Local.Image, c.Etcd.Local.Version = s.Config.Etcd.Local.Image, s.Config.Etcd.Local.Version
	}
	return c
}

// fileDefaults are what a config file starts from: the defaults, with the stored
// settings that must never change only because the file leaves them out. s may be nil.
func (s *Stored) fileDefaults() Config {
	defaults := Default()
	if s == nil {
		return defaults
	}
	local, stored := &defaults.Etcd.Local, s.Config.Etcd.Local
	defaults.KarmadaVersion, defaults.Images.KubeTag, local.Version = s.Config.KarmadaVersion, s.Config.Images.KubeTag, stored.Version
	defaults.Backup.Recipients = slices.Clone(s.Config.Backup.Recipients)
	if s.HoldsData {
		local.Replicas, local.StorageMode = stored.Replicas, stored.StorageMode
		local.DataPath, local.StorageClass, local.PVCSize = stored.DataPath, stored.StorageClass, stored.PVCSize
		defaults.Components.APIServer.EncryptSecrets = s.Config.Components.APIServer.EncryptSecrets
	}
	return defaults
}

// Change is one setting that differs. An empty side means that it is not set.
type Change struct{ Path, From, To string }

func (c Change) String() string { return c.Path + ": " + c.Values() }

// Values says what it was, and what it becomes.
func (c Change) Values() string {
	return fmt.Sprintf("%.200s -> %.200s", cmp.Or(c.From, "(not set)"), cmp.Or(c.To, "(not set)"))
}

// Diff lists the settings that differ, by their path in the config file.
func Diff(from, to Config) []Change {
	before, after := valuesByKey(from), valuesByKey(to)
	all := maps.Clone(before)
	maps.Copy(all, after)
	var changes []Change
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before[path] != after[path] {
			changes = append(changes, Change{path, before[path], after[path]})
		}
	}
	return changes
}

func valuesByKey(c Config) map[string]string {
	flat := map[string]string{}
	var flatten func(path string, value json.RawMessage)
	flatten = func(path string, value json.RawMessage) {
		var block map[string]json.RawMessage
		if json.Unmarshal(value, &block) != nil {
			flat[path] = string(value)
		}
		for key, child := range block {
			flatten(join(path, key), child)
		}
	}
	data, _ := json.Marshal(c)
	flatten("", data)
	return flat
}
