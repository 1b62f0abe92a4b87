package manifests

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
)

// While one stage of a rotation rolls out, pods of the stage before still run, and each must accept the other's certificates.
func TestNeighbouringStagesOfARotationTrustEachOther(t *testing.T) {
	c, now := config.Default(), time.Now()
	var stages []Builder
	keys, err := pki.Keys{}.WithRoots(time.Hour, now)
	for _, change := range []func(pki.Keys) (pki.Keys, error){
		func(k pki.Keys) (pki.Keys, error) { return k, err },
		func(k pki.Keys) (pki.Keys, error) { return k.WithNextRoots(pki.Pair{}, nil, time.Hour, now) },
		func(k pki.Keys) (pki.Keys, error) { return k.Switched(), nil },
		func(k pki.Keys) (pki.Keys, error) { return k.WithoutPrevious(), nil },
	} {
		if keys, err = change(keys); err == nil {
			keys, err = keys.WithLeaves(Builder{Config: &c, Keys: keys}.Leaves(), false, time.Hour, now)
		}
		if err != nil {
			t.Fatal(err)
		}
		stages = append(stages, Builder{Config: &c, Keys: keys})
	}
	accepts := func(verifier, owner Builder, leaf pki.Leaf) bool {
		return slices.ContainsFunc(verifier.Keys.Trusted(leaf.Issuer), func(ca pki.Pair) bool { return owner.Keys[leaf.Name].IssuedBy(ca.Cert) })
	}
	for _, leaf := range stages[0].Leaves() {
		for n := 1; n < len(stages); n++ {
			// The API server rolls first, so its last certificate is there before any client stops trusting the one before.
			rollsFirst := n == 3 && leaf.Name == pki.Name(config.NameAPIServer)
			if !accepts(stages[n-1], stages[n], leaf) || !accepts(stages[n], stages[n-1], leaf) && !rollsFirst {
				t.Errorf("%s is refused between the stages %d and %d", leaf.Name, n-1, n)
			}
		}
		if accepts(stages[3], stages[0], leaf) || accepts(stages[0], stages[2], leaf) != (leaf.Name == pki.Name(config.NameAPIServer)) {
			t.Errorf("%s does not move when it should", leaf.Name)
		}
	}
	if signing := stages[2].content(file{signer + ".crt", pki.CA}); !bytes.Equal(signing, stages[3].Keys[pki.CA].Cert) {
		t.Errorf("the signer gets %s", signing)
	}
}

func TestAnExpiredCAIsReplacedAtOnce(t *testing.T) {
	old, err := pki.Keys{}.WithRoots(time.Hour, time.Now().AddDate(-11, 0, 0))
	if err != nil {
		t.Fatal(err)
	}
	if keys, err := old.WithNextRoots(pki.Pair{}, []pki.Name{pki.EtcdCA}, time.Hour, time.Now()); err != nil || len(keys) != len(old) ||
		pki.Overlap(keys.Bundle(pki.CA), old.Bundle(pki.CA)) || !bytes.Equal(keys.Bundle(pki.EtcdCA), old.Bundle(pki.EtcdCA)) {
		t.Errorf("the keys are %v, %v", slices.Collect(maps.Keys(keys)), err)
	}
}
