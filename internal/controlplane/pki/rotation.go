package pki

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// A rotation makes three changes to the keys, and each is rolled out before the next:
// WithNextRoots has the new roots trusted, Switched has them sign, and WithoutPrevious ends trust in the old ones.

const ownCASubject = "karmada"

func (n Name) next() Name { return "next-" + n }

// Previous names a root that no longer signs, and is still trusted.
func (n Name) Previous() Name { return "previous-" + n }

// IsRotating reports whether a pair is the next or the previous of a root.
func (n Name) IsRotating() bool {
	return slices.ContainsFunc(roots, func(root Name) bool { return n == root.next() || n == root.Previous() })
}

// Trusted returns a pair, and during a rotation the other of its name after it.
func (k Keys) Trusted(name Name) []Pair {
	pairs := []Pair{k[name]}
	for _, other := range []Name{name.next(), name.Previous()} {
		if pair, found := k[other]; found {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// Bundle is the certificates of Trusted.
func (k Keys) Bundle(name Name) (bundle []byte) {
	for _, pair := range k.Trusted(name) {
		bundle = append(bundle, pair.Cert...)
	}
	return bundle
}

// WithNextRoots starts a rotation, unless one is under way. ca may be empty. Roots that are named in keep are not replaced.
// An expired CA is replaced at once, with all the others, since nothing that it signed works any more.
func (k Keys) WithNextRoots(ca Pair, keep []Name, validity time.Duration, now time.Time) (Keys, error) {
	if len(k.Trusted(CA)) > 1 {
		return k, nil
	}
	fresh, err := Keys{CA: ca}.WithRoots(validity, now)
	if err != nil {
		return nil, err
	}
	keys := maps.Clone(k)
	for _, name := range roots {
		if !slices.Contains(keep, name) {
			keys[name.next()] = fresh[name]
		}
	}
	if current, err := k[CA].Certificate(); err == nil && now.After(current.NotAfter) {
		return keys.Switched().WithoutPrevious(), nil
	}
	return keys, nil
}

// Switched returns the keys with the next roots in the place of the current ones.
func (k Keys) Switched() Keys {
	keys := maps.Clone(k)
	for _, name := range roots {
		if next, found := k[name.next()]; found {
			keys[name], keys[name.Previous()] = next, k[name]
			delete(keys, name.next())
		}
	}
	return keys
}

// WithoutPrevious returns the keys as they are after a rotation.
func (k Keys) WithoutPrevious() Keys {
	keys := maps.Clone(k)
	for _, name := range roots {
		delete(keys, name.Previous())
	}
	return keys
}

// HasUsersCA reports whether the CA was given, and not made.
func (k Keys) HasUsersCA() bool {
	ca, err := k[CA].Certificate()
	return err == nil && (ca.Subject.CommonName != ownCASubject || ca.Issuer.CommonName != ownCASubject)
}

// Trusts reports whether a bundle holds the first certificate of ca.
func Trusts(bundle, ca []byte) bool {
	trusted, _ := cert.ParseCertsPEM(bundle)
	own, err := Pair{Cert: ca}.Certificate()
	return err == nil && slices.ContainsFunc(trusted, own.Equal)
}

// Overlap reports whether two bundles are of the same install, whatever stage of a rotation each is from. A shared root of their chains does not count.
func Overlap(a, b []byte) bool { return Trusts(a, b) || Trusts(b, a) }

// IssuedBy reports whether the first certificate of ca signed the pair's.
func (p Pair) IssuedBy(ca []byte) bool {
	leaf, leafErr := p.Certificate()
	issuer, issuerErr := Pair{Cert: ca}.Certificate()
	return leafErr == nil && issuerErr == nil && leaf.CheckSignatureFrom(issuer) == nil
}

// KeyID is the kid in the header of each service-account token that the pair's key signs.
func (p Pair) KeyID() (string, error) {
	key, err := keyutil.ParsePrivateKeyPEM(p.Key)
	if err != nil {
		return "", err
	}
	public, err := x509.MarshalPKIXPublicKey(key.(crypto.Signer).Public())
	sum := sha256.Sum256(public)
	return base64.RawURLEncoding.EncodeToString(sum[:]), err
}
