package manifests

import "maps"

// This file holds the API server's files for auditing, OIDC and encryption. They are in the Secret that has its keys.

const auditPolicyFile, oidcCAFile, encryptionFile = "audit-policy.yaml", "oidc-ca.pem", "encryption.yaml"

// securityFiles has the content of each that is in use.
func (b Builder) securityFiles() map[string]string {
	api := b.Config.Components.APIServer
	files := map[string]string{auditPolicyFile: api.Audit.Policy, oidcCAFile: api.OIDC.CA, encryptionFile: b.encryptionConfiguration()}
	maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
	return files
}

func (b Builder) securityFlags() (flags []string) {
	files, oidc := b.securityFiles(), b.Config.Components.APIServer.OIDC
	for _, flag := range [][2]string{{"audit-policy-file", auditPolicyFile}, {"oidc-ca-file", oidcCAFile}, {"encryption-provider-config", encryptionFile}} {
		if files[flag[1]] != "" {
			flags = append(flags, "--"+flag[0]+"="+pkiDir+flag[1])
		}
	}
	if files[auditPolicyFile] != "" {
		flags = append(flags, "--audit-log-path=-")
	}
	for _, flag := range [][2]string{
		{"issuer-url", oidc.IssuerURL}, {"client-id", oidc.ClientID}, {"username-claim", oidc.UsernameClaim},
		{"username-prefix", oidc.UsernamePrefix}, {"groups-claim", oidc.GroupsClaim}, {"groups-prefix", oidc.GroupsPrefix},
	} {
		if flag[1] != "" {
			flags = append(flags, "--oidc-"+flag[0]+"="+literal(flag[1]))
		}
	}
	return flags
}
