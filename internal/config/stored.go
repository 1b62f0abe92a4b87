package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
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
		lasting.CRDs = "" // may hold a credential
	}
	lasting.HostCluster = HostCluster{Domain: c.HostCluster.Domain}
	lasting.Images.KubeTag, lasting.Etcd.Local.Version = c.KubeTag(), c.etcdTag()
	lasting.Etcd.Local.OrphanedData, lasting.Etcd.StartEmpty, lasting.IgnoreChecks = "", false, nil
	return lasting
}

// FileDefaults are what a config file starts from when c is installed: the defaults, with
// the settings that must never change only because the file leaves them out.
func (c *Config) FileDefaults(holdsData bool) Config {
	defaults, stored := Default(), c.Etcd.Local
	defaults.Images.KubeTag = c.Images.KubeTag
	local := &defaults.Etcd.Local
	local.Version = stored.Version
	if holdsData {
		local.Replicas, local.StorageMode = stored.Replicas, stored.StorageMode
		local.DataPath, local.StorageClass, local.PVCSize = stored.DataPath, stored.StorageClass, stored.PVCSize
	}
	return defaults
}

// Change is one setting that differs. An empty side means that it is not set.
type Change struct{ Path, From, To string }

func (c Change) String() string {
	shown := func(value string) string {
		if value == "" {
			return "(not set)"
		}
		return value
	}
	return fmt.Sprintf("%s: %s -> %s", c.Path, shown(c.From), shown(c.To))
}

// Diff lists the settings that differ, by their path in the config file.
func Diff(from, to Config) []Change {
	before, after := settings(from), settings(to)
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

func settings(c Config) map[string]string {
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
