package kube

import "github.com/distribution/reference"

// FullImageName is the name that a runtime stores an image under: with its registry, and with no tag beside a digest.
func FullImageName(ref string) string {
	if named, err := reference.ParseDockerRef(ref); err == nil {
		return named.String()
	}
	return ref
}
