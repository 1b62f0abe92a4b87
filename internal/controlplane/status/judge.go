package status

import (
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

const renewWithinDays = 30

// apiResults are what asking the Karmada API has shown.
type apiResults struct {
	down         error
	dataLost     bool
	failedChecks []string
}

func (r *Report) problemf(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

func (r *Report) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// judge counts only the control plane's own faults. A member that is down, or an address
// that this one machine cannot reach, is a warning.
func (r *Report) judge(stored *state.State, found apiResults, commands cmdline.Target) {
	if found.dataLost { // all else that is wrong follows from this
		loss := stored.DataLoss(commands)
		r.problemf("%s. %s", loss.Cause, loss.Hint)
		return
	}
	r.judgeCertificates(commands)
	for _, c := range r.Components {
		if !c.Healthy {
			r.problemf("%s: %s", c.Name, c.Cause)
		}
	}
	if found.down != nil {
		r.problemf("the Karmada API does not answer: %v", found.down)
	}
	for _, cause := range found.failedChecks {
		r.problemf("%s", cause)
	}
	if stored.UpgradeUnfinished() {
		r.problemf("the upgrade to %s has not finished; run upgrade again, with either version", stored.Config.KarmadaVersion)
	} else if stored.Status != state.Verified {
		r.problemf("the last run has not finished; if none is under way, run it again")
	}

	if found.down == nil && !r.API.Reachable {
		r.warnf("this machine cannot reach %s: %s", r.API.Address, r.API.Detail)
	}
	for _, member := range r.Members {
		switch {
		case member.Ready:
		case member.Mode == string(clusterv1alpha1.Pull):
			r.warnf("member %s is not ready: %s; to repair its agent, run: %s", member.Name, member.Cause, RejoinCommand(member.Name, commands))
		default:
			r.warnf("member %s is not ready: %s", member.Name, member.Cause)
		}
	}
	r.Healthy = len(r.Problems) == 0
}

// judgeCertificates names the first to expire of each kind, since each kind has its own fix.
func (r *Report) judgeCertificates(commands cmdline.Target) {
	renew := "run: " + commands.Installer("certs", "renew")
	said := map[string]bool{}
	for _, c := range r.Certificates {
		fix := renew
		switch name := pki.Name(c.Name); {
		case name == pki.ExternalEtcdCA:
			fix = "give the new one: " + commands.Installer("install", "--external-etcd-ca-cert-path", "FILE")
		case name == pki.ExternalEtcdClient:
			fix = "give a new one: " + commands.Installer("install", "--external-etcd-client-cert-path", "FILE", "--external-etcd-client-key-path", "FILE")
		case name.IsRoot():
			fix = "a CA cannot be renewed, so this needs a new install"
		case r.endsWithItsCA(c):
			continue
		}
		if c.DaysLeft >= renewWithinDays || said[fix] {
			continue
		}
		if said[fix] = true; c.DaysLeft < 0 {
			r.problemf("the certificate %s has expired; %s", c.Name, fix)
		} else {
			r.warnf("the certificate %s expires on %s; %s", c.Name, c.NotAfter.Format(time.DateOnly), fix)
		}
	}
}

// endsWithItsCA reports whether renewing a certificate would gain no time.
func (r *Report) endsWithItsCA(leaf Certificate) bool {
	for _, c := range r.Certificates {
		if pki.Name(c.Name).IsRoot() && !c.NotAfter.After(leaf.NotAfter) {
			return true
		}
	}
	return false
}
