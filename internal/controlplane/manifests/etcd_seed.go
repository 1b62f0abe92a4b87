package manifests

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// EtcdSeed is the database that a member with no data starts from. It holds no keys, only a high revision.
// Every member gets it, those that join later too: they replay the others' log, and must count the same revisions.
type EtcdSeed struct {
	// Database is compressed with gzip, and encoded as base64.
	Database string `json:"database"`
	// Image is the helper image of the last restore or change of members. It does not follow an upgrade, which would restart etcd.
	Image string `json:"image"`
}

// WithImageOf is for a run that may start a member on another node, where only the config's images are at hand.
func (s EtcdSeed) WithImageOf(c *config.Config) EtcdSeed {
	if s.Database != "" {
		s.Image = c.HelperImage()
	}
	return s
}

// The directory gets its name last, so that etcd never finds half a database.
const seedScript = `set -eu
cd "$DATA"
if [ -e member ]; then exit 0; fi
umask 077
mkdir -p replaced-seed/snap
echo "$SEED" | base64 -d | gunzip >replaced-seed/snap/db
mv replaced-seed member
`

// seedEtcd adds nothing to the pod of an install that has never been restored.
func (b Builder) seedEtcd(pod *corev1.PodSpec) {
	seed := b.Facts.EtcdSeed
	if seed.Database == "" {
		return
	}
	pod.InitContainers = []corev1.Container{{
		Name:                     "seed",
		Image:                    seed.Image,
		ImagePullPolicy:          b.Config.Images.PullPolicy,
		Command:                  []string{"/bin/sh", "-c", seedScript},
		Env:                      []corev1.EnvVar{{Name: "DATA", Value: etcdDataMount.MountPath}, {Name: "SEED", Value: seed.Database}},
		Resources:                pod.Containers[0].Resources,
		SecurityContext:          Unprivileged(),
		VolumeMounts:             []corev1.VolumeMount{etcdDataMount},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}}
}
