// Package e2e drives the built installer against real, throwaway clusters. Its
// tests need the build tag e2e, Linux and root; see docs/testing.md.
package e2e
