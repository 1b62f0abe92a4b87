package config

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// SchemaURL is where assets/config.schema.json is published. Editors complete and check a file that names it.
const SchemaURL = "https://raw.githubusercontent.com/karmada-install/karmada-install/main/assets/config.schema.json"

// Marshal writes c as a config file, without what equals the defaults. The version and the storage settings are
// always written, since a later release or another host may have other defaults for them.
func (c *Config) Marshal() ([]byte, error) {
	written, defaults := c.Clone(), Default()
	defaults.KarmadaVersion = ""
	if written.Etcd.IsExternal() {
		written.Etcd.Local = defaults.Etcd.Local
	} else {
		local := &defaults.Etcd.Local
		local.StorageMode, local.Replicas = "", 0
		if written.Etcd.Local.StorageMode == PVC {
			local.PVCSize = ""
		}
	}
	// An image with a tag of its own decides the version.
	if written.Etcd.Local.namesVersion() {
		written.Etcd.Local.Version = ""
	}
	if written.Components.APIServer.namesVersion() && written.Components.KubeControllerManager.namesVersion() {
		written.Images.KubeTag = ""
	}
	api := &written.Components.APIServer
	if api.Audit.PolicyFile != "" {
		api.Audit.Policy = ""
	}
	if api.OIDC.CAFile != "" {
		api.OIDC.CA = ""
	}
	// The host does not store where the members' credentials are. This is what a kubeconfig would most likely call each.
	for i, member := range written.Members {
		if !member.HasCredentials() {
			written.Members[i].Context = member.Name
		}
	}
	spec, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	defaultSpec, _ := json.Marshal(defaults)
	text, err := yaml.Marshal(struct {
		metav1.TypeMeta
		Spec json.RawMessage `json:"spec"`
	}{metav1.TypeMeta{APIVersion: fileAPIVersion, Kind: fileKind}, without(spec, defaultSpec)})
	return append([]byte("# yaml-language-server: $schema="+SchemaURL+"\n"), text...), err
}

// without leaves out of a JSON value what the defaults have too. It returns nil if that is everything.
func without(value, defaults json.RawMessage) json.RawMessage {
	var block, defaultBlock map[string]json.RawMessage
	if bytes.Equal(value, defaults) {
		return nil
	}
	if json.Unmarshal(value, &block) != nil || json.Unmarshal(defaults, &defaultBlock) != nil {
		return value
	}
	for key := range block {
		block[key] = without(block[key], defaultBlock[key])
		if block[key] == nil {
			delete(block, key)
		}
	}
	if len(block) == 0 {
		return nil
	}
	rest, _ := json.Marshal(block)
	return rest
}
