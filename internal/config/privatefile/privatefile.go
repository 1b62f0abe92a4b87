// Package privatefile writes files that hold credentials.
package privatefile

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Write writes a file atomically, readable only by its owner.
func Write(path string, content []byte) error {
	return replace(path, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}

// Stream is Write for content that is too large to hold, and that must also outlast a loss of power.
func Stream(path string, write func(io.Writer) error) error {
	return replace(path, func(file *os.File) error {
		if err := write(file); err != nil {
			return err
		}
		return file.Sync()
	})
}

func replace(path string, write func(*os.File) error) error {
	directory, draft := filepath.Dir(path), "."+filepath.Base(path)+".draft-"
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	temporary, err := Create(filepath.Join(directory, draft+rand.Text()))
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err := errors.Join(write(temporary), temporary.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		// A draft that nobody writes to any more is that of a killed run.
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), draft) && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(directory, entry.Name()))
		}
	}
	return nil
}
