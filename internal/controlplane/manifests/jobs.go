package manifests

import (
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// NoRetryExitCode ends a Job at once: its script has found a problem that a retry would find again.
// Its termination message is the cause, and then, on a line of its own, the hint.
const NoRetryExitCode = 42

// The scripts never vary. What does vary reaches them through the environment.
const (
	// The owner file holds the ID of the install that the data belongs to. Where the directory
	// was emptied under a running install, etcd has made new data and no owner file.
	prepareScript = `set -eu
cd "$DATA"
verdict() { printf '%s\n' "$@" >/dev/termination-log; exit 42; }
for entry in *; do
  case $entry in member | owner | replaced-* | lost+found | '*') ;; *)
    verdict "$WHERE holds other files, such as $entry" "etcd needs a directory of its own: choose another with --etcd-data." ;;
  esac
done
if [ ! -e owner ] && [ -n "$DATA_ID" ]; then echo "$OWNER" >owner; fi
if [ -d member ] && [ "$(cat owner 2>/dev/null)" != "$OWNER" ]; then
  case $ORPHANED_DATA in
    wipe) rm -rf member ;;
    reuse) ;;
    *) verdict "$WHERE holds etcd data of an earlier install whose keys are gone" \
      "Nothing there was touched. Pass --etcd-orphaned-data=reuse to keep its objects under new keys, =wipe to delete it, or choose another directory with --etcd-data." ;;
  esac
fi
echo "$OWNER" >owner
chown -R "$ID:$ID" .
chmod 700 .
`
	// It runs only on a directory that the script above has accepted. Another install may use that directory by now.
	purgeScript = `set -eu
cd "$DATA"
if [ -d member ] && [ -e owner ] && [ "$(cat owner)" != "$OWNER" ]; then
  echo "$WHERE, which belongs to other keys than this install's" >/dev/termination-log
  exit 42
fi
rm -rf member replaced-* owner
`
	setAsideScript = `set -eu
cd "$DATA"
if [ -d member ]; then mv member "replaced-$(date -u +%Y%m%d-%H%M%S)"; fi
`
	emptyScript = `set -eu
cd "$DATA"
if [ -d member ]; then rm -rf replaced-deleting && mv member replaced-deleting; fi
rm -rf replaced-deleting
`
	// Any answer is enough, even "no such name": the question is whether a server answers at all.
	dnsScript = `command -v nslookup >/dev/null || exit 0
for try in 1 2; do
  if timeout 3 nslookup "$NAME" 2>&1 | grep -qE '^Name:|NXDOMAIN'; then exit 0; fi
done
server=$(grep -m1 ^nameserver /etc/resolv.conf)
printf '%s\n' "cluster DNS does not answer: a test pod got no reply from its $server" \
  "Check the DNS pods (label k8s-app=kube-dns, in namespace kube-system) and any network policy or firewall in front of port 53." >/dev/termination-log
exit 42
`
)

// PrepareJob inspects a member's directory for data of another install, and makes etcd's user its owner.
func (b Builder) PrepareJob(member int) *batchv1.Job {
	return patched(b, b.dataJob("prepare", prepareScript, member))
}

// PurgeJob deletes a member's data.
func (b Builder) PurgeJob(member int) *batchv1.Job {
	return patched(b, b.dataJob("purge", purgeScript, member))
}

// SetAsideJob lets a member start with no data, and keeps what it had in a directory beside it.
func (b Builder) SetAsideJob(member int) *batchv1.Job {
	return b.jobAsEtcd("set-aside", setAsideScript, member)
}

// EmptyJob is SetAsideJob for data that need not be kept.
func (b Builder) EmptyJob(member int) *batchv1.Job { return b.jobAsEtcd("empty", emptyScript, member) }

// jobAsEtcd runs as etcd does, so it needs no root.
func (b Builder) jobAsEtcd(verb, script string, member int) *batchv1.Job {
	job := b.dataJob(verb, script, member)
	pod := &job.Spec.Template.Spec
	pod.SecurityContext, pod.Containers[0].SecurityContext = b.basePod(config.NameEtcd).SecurityContext, Unprivileged()
	return patched(b, job)
}

// DNSProbeJob fails if a pod gets no answer from cluster DNS.
func (b Builder) DNSProbeJob() *batchv1.Job {
	name := b.serviceHosts(b.ServiceOf(config.NameAPIServer))[1]
	return patched(b, b.job("dns-probe", config.NameWebhook, dnsScript, corev1.EnvVar{Name: "NAME", Value: name + "."}))
}

func (b Builder) dataJob(verb, script string, member int) *batchv1.Job {
	source := corev1.VolumeSource{HostPath: b.etcdHostPath()}
	where := "the volume of " + b.EtcdClaim(member).Name
	if b.EtcdUsesClaims() {
		source = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: b.EtcdClaim(member).Name}}
	}
	if b.EtcdOnHostPath() && member < len(b.Facts.EtcdNodes) {
		where = b.Config.EtcdDataPath() + " on node " + b.Facts.EtcdNodes[member]
	}
	job := b.job(fmt.Sprintf("etcd-%s-%d", verb, member), config.NameEtcd, script,
		corev1.EnvVar{Name: "DATA", Value: etcdDataMount.MountPath},
		corev1.EnvVar{Name: "WHERE", Value: literal(where)},
		corev1.EnvVar{Name: "ID", Value: strconv.Itoa(nonRootID)},
		corev1.EnvVar{Name: "OWNER", Value: b.InstallID()},
		corev1.EnvVar{Name: "DATA_ID", Value: string(b.Facts.DataID)},
		corev1.EnvVar{Name: "ORPHANED_DATA", Value: string(b.Config.Etcd.Local.OrphanedData)},
	)

	// The kubelet creates a hostPath owned by root, and fsGroup does not change that.
	pod := &job.Spec.Template.Spec
	pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0)), SeccompProfile: pod.SecurityContext.SeccompProfile}
	pod.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: SELinuxHostPathType}
	pod.Volumes = []corev1.Volume{{Name: etcdDataMount.Name, VolumeSource: source}}
	pod.Containers[0].VolumeMounts = []corev1.VolumeMount{etcdDataMount}
	pod.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER"}
	return job
}

// job runs a script where a component's pods would run.
func (b Builder) job(name string, component config.Name, script string, env ...corev1.EnvVar) *batchv1.Job {
	resources := requests("10m", "32Mi")
	resources.Limits = requests("500m", "64Mi").Requests // a quota on limits refuses a pod without any
	pod := b.basePod(component)
	pod.Affinity = &corev1.Affinity{NodeAffinity: pod.Affinity.NodeAffinity}
	pod.RestartPolicy = corev1.RestartPolicyNever
	pod.TerminationGracePeriodSeconds = new(int64(1))
	pod.Containers = []corev1.Container{{
		Name:                     "script",
		Image:                    b.Config.HelperImage(),
		ImagePullPolicy:          b.Config.Images.PullPolicy,
		Command:                  []string{"/bin/sh", "-c", script},
		Env:                      env,
		Resources:                resources,
		SecurityContext:          Unprivileged(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}}
	// A service mesh's sidecar would keep the pod running after the script.
	meta := metav1.ObjectMeta{Labels: Meta("", "").Labels, Annotations: map[string]string{"linkerd.io/inject": "disabled"}}
	meta.Labels["sidecar.istio.io/inject"] = "false"
	return &batchv1.Job{
		ObjectMeta: Meta(b.Config.Namespace(), name),
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(2)),
			TTLSecondsAfterFinished: new(int32(600)),
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:      batchv1.PodFailurePolicyActionFailJob,
				OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{NoRetryExitCode}},
			}}},
			Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod},
		},
	}
}
