// Package manifests embeds the objects that are the same in every install.
package manifests

import _ "embed" // for the manifests

// KarmadaRBAC holds the roles and bindings that live inside the Karmada API server.
//
//go:embed karmada-rbac.yaml
var KarmadaRBAC string

// Hello is a first workload for the members that --kind-members creates.
//
//go:embed hello.yaml
var Hello []byte
