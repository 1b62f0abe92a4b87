//go:build !windows

package privatefile

import "os"

// Create makes a new file that only its owner can open.
func Create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}
