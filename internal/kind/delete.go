package kind

import (
	"context"
	"os"
	"path/filepath"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Delete deletes a cluster that karmada-install created, with its data and its kubeconfig. It refuses any other.
func (c *Cluster) Delete(ctx context.Context) error {
	if err := c.refresh(ctx); err != nil {
		return err
	}
	if c.Exists() && !c.CreatedByInstaller() {
		return fault.Refusef("the kind cluster %s is not the one that karmada-install created", c.Name)
	}
	err := withTempKubeconfig(func(temporary string) error {
		return interruptibly(ctx, func() error { return c.set.Engine.provider().Delete(c.Name, temporary) })
	})
	if err != nil {
		return fault.New("cannot delete the kind cluster %s: %v", c.Name, err).WithCommand("To delete it manually", c.RemoveCommand())
	}
	c.nodes = nil
	if err := os.RemoveAll(c.Source.Kubeconfig); err != nil {
		return err
	}
	return c.removeFromRecord()
}

// RemoveFiles removes the named files from the directory of each install on the host.
func (s *ClusterSet) RemoveFiles(names ...string) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		for _, name := range names {
			_ = os.Remove(filepath.Join(s.dir, entry.Name(), name))
		}
		_ = os.Remove(filepath.Join(s.dir, entry.Name())) // this removes the directory only if it is empty now
	}
}
