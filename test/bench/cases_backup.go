//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func init() {
	cases = append(cases, benchCase{"backup", "back up 1,000 and 10,000 objects beside etcdctl snapshot save, and restore them beside a fresh install", 1, backupAndRestore})
}

// backupsPerLab evens out runs that take a fraction of a second.
const backupsPerLab = 7

func backupAndRestore(s *session, runs int) error {
	etcdctl, err := s.cache.Etcdctl(s.ctx, os.Stderr)
	if err != nil {
		return err
	}
	for _, objects := range []int{1000, 10000} {
		var r recovery
		for range runs {
			if err := s.onFreshLab(lab.Options{Members: 1}, func(t trial) error { return r.measure(t, etcdctl, objects) }); err != nil {
				return err
			}
		}
		name := fmt.Sprint("backup", objects)
		s.compare(name, r.backups, nil)
		s.row(name, "etcdctl", r.snapshots)
		s.compare(fmt.Sprint("restore", objects), r.restores, nil)
		s.row(fmt.Sprint("restore", objects), "a fresh install", r.installs)
		if err := errors.Join(r.backups.succeeded(), r.snapshots.succeeded(), r.restores.succeeded(), r.installs.succeeded()); err != nil {
			return err
		}
		s.atMost(name+": over etcdctl", times, r.backups.median()/r.snapshots.median(), 2, 1)
		s.atMost(fmt.Sprint("restore", objects, ": over a fresh install"), "%.1f s", r.restores.median()-r.installs.median(), 20, 10)
		s.atMost(name+" and its restore: peak memory", "%.0f MiB", max(r.backups.peakMiB(), r.restores.peakMiB()), 150, 150)
	}
	return nil
}

type recovery struct{ installs, backups, snapshots, restores series }

func (r *recovery) measure(t trial, etcdctl string, objects int) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	file, key := t.Path("home", "bench.backup"), t.Path("home", "key.txt")
	var setup series
	if err := errors.Join(os.WriteFile(key, []byte(identity.String()), 0o600), t.preload(), r.installs.add(t.install("--karmada-pki", t.Path("home", "pki")))); err != nil {
		return err
	}
	// A tenth of the objects is on a member, each with its binding and its Work, so that the restore has something to compare.
	if err := errors.Join(r.installs.succeeded(), setup.add(t.ours("join", promotedFrom, "--cluster-kubeconfig", t.Kubeconfig(promotedFrom))),
		setup.add(t.promote(objects/10, "--all")), setup.succeeded()); err != nil {
		return err
	}
	if err := t.fillKarmada(r.installs[len(r.installs)-1].result().Outputs["kubeconfig"], objects-objects/10); err != nil {
		return err
	}
	for range backupsPerLab {
		if err := errors.Join(os.RemoveAll(file), r.backups.add(t.ours("backup", file, "--recipient", identity.Recipient().String())), r.snapshots.add(t.snapshot(etcdctl))); err != nil {
			return err
		}
	}
	if err := errors.Join(setup.add(t.ours("uninstall", "--yes", "--purge-data")), setup.succeeded()); err != nil {
		return err
	}
	// On an empty host, DNS would not have the addresses of the old Services in its cache.
	dns := lab.DNSService("host")
	if err := errors.Join(t.Stop(t.ctx, dns), t.Start(t.ctx, dns), r.restores.add(t.ours("restore", file, "--identity", key, "--yes"))); err != nil {
		return err
	}
	if result := r.restores[len(r.restores)-1].result(); result.OK && result.Outputs["state"] != "resumed" {
		return errors.New("the restore did not start its controllers: " + result.Summary)
	}
	return nil
}

// fillKarmada creates ConfigMaps of 2 KiB of random text.
func (t trial) fillKarmada(kubeconfig string, count int) error {
	config, err := t.RESTConfig(kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(metav1.NamespaceDefault)
	return kube.Parallel(t.ctx, make([]struct{}, count), func(ctx context.Context, _ struct{}) error {
		random := make([]byte, 1<<10)
		_, _ = rand.Read(random)
		_, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(rand.Text())}, Data: map[string]string{"key": fmt.Sprintf("%x", random)}}, metav1.CreateOptions{})
		return err
	})
}

// snapshot measures what a user with only the host's API does: a port-forward, and etcdctl through it.
func (t trial) snapshot(etcdctl string) (sample, error) {
	const script = `coproc kubectl -n karmada-system port-forward pod/etcd-0 :2379
read -r _ _ address _ <&"${COPROC[0]}"
"$0" --endpoints "https://$address" --cacert "$1/etcd-ca.crt" --cert "$1/etcd-client.crt" --key "$1/etcd-client.key" snapshot save "$2"
code=$?
kill "$COPROC_PID"
exit $code`
	return t.observe("bash", "-c", script, etcdctl, t.Path("home", "pki"), t.Path("home", "snapshot.db"))
}
