package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
)

const renewWithinDays = 30

// apiResults are what asking the Karmada API has shown.
type apiResults struct {
	down         error
	dataLost     bool
	failedChecks []string
	deadAPIs     map[string]string
	// installed is when the install began.
	installed time.Time
	// hidden has the templates of unfinished promotions and demotions, by the value of their label.
	hidden map[string][]string
}

// judgement adds the problems and the warnings to a status.
type judgement struct{ *report.Status }

func (r judgement) problemf(format string, args ...any) *report.Finding {
	r.Findings = append(r.Findings, &report.Finding{Text: fmt.Sprintf(format, args...)})
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	return r.Findings[len(r.Findings)-1]
}

func (r judgement) warnf(format string, args ...any) *report.Finding {
	r.Findings = append(r.Findings, &report.Finding{Text: fmt.Sprintf(format, args...), IsWarning: true})
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
	return r.Findings[len(r.Findings)-1]
}

// judge counts only the control plane's own faults. A member that is down, or an address
// that this one machine cannot reach, is a warning.
func (r judgement) judge(install *discover.Karmada, found apiResults, commands cmdline.Target) {
	stored := install.Record
	if found.dataLost { // all else that is wrong follows from this
		loss := stored.DataLoss(commands)
		r.problemf("%s. %s", loss.Cause, loss.Hint).FixedBy("restore")
		return
	}
	unfinished := stored.Blocks("", commands)
	if unfinished != nil {
		r.problemf("%s. %s", unfinished, fault.From(unfinished).Hint).FixedBy(stored.FinishingCommand()...)
	}
	for _, risk := range install.Risks {
		r.warnf("%s; to move it to storage that lasts, run: %s", risk, commands.Installer("adopt")).FixedBy("adopt")
	}
	r.judgeCertificates(commands)
	r.judgeEtcd(&stored.Config, commands)
	for i, c := range r.Components {
		if stored.Restoring.Stage != "" && c.Image == "" { // the restore has stopped it
			r.Components[i].Cause, r.Components[i].Hint, r.Components[i].Held = "it is stopped until the restore ends", "", true
		} else if !c.Healthy {
			problem := r.problemf("%s: %s", c.Name, c.Cause)
			problem.Hint = c.Hint
			if !install.IsForeign() {
				problem.Fix = repairOf(c)
			}
		}
	}
	if found.down != nil {
		r.problemf("the Karmada API does not answer: %v", found.down)
	}
	for _, cause := range found.failedChecks {
		r.problemf("%s", cause)
	}
	r.judgeBackup(stored.Config.Backup.MaxAge, found.installed, commands)
	r.judgeAgents(commands)
	for _, name := range slices.Sorted(maps.Keys(found.deadAPIs)) {
		r.problemf("APIService %s is not available, so no namespace can be deleted: %s; start its server, or delete it in Karmada", name, found.deadAPIs[name])
	}
	if stored.UpgradeUnfinished() {
		r.problemf("the upgrade to %s has not finished; run upgrade again, with either version", stored.Config.KarmadaVersion).FixedBy("upgrade")
	} else if stored.Status != state.Verified && unfinished == nil {
		r.problemf("the last run has not finished; if none is under way, run it again").FixedBy("install")
	}
	switch stored.Rotation {
	case state.RotationStarted:
		r.warnf("a CA rotation has begun; to continue it, run: %s", commands.Installer("certs", "rotate-ca")).FixedBy("certs", "rotate-ca")
	case state.RotationPrepared, state.RotationCompleting:
		r.warnf("a CA rotation is not complete; once the old credentials are no longer used, run: %s", commands.Installer("certs", "rotate-ca", "--complete")).
			FixedBy("certs", "rotate-ca", "--complete")
	}

	if names := found.hidden[karmadaapi.HiddenByPromotion]; len(names) > 0 {
		r.warnf("a promotion has not finished, and no policy acts on %s; run that promote again, or cancel it with demote", fault.FirstFew(names))
	}
	if names := found.hidden[karmadaapi.HiddenByDemotion]; len(names) > 0 {
		r.warnf("a demotion has not finished, and no policy acts on %s; run that demote again", fault.FirstFew(names))
	}
	if found.down == nil && !r.API.Reachable {
		r.warnf("this machine cannot reach %s: %s", r.API.Address, r.API.Detail)
	}
	for _, member := range r.Members {
		isPull := member.Mode == string(clusterv1alpha1.Pull)
		if member.Ready || isPull && stored.Restoring.Stage != "" { // a restore holds the agents too
			continue
		}
		repair := ""
		if isPull {
			repair = "; to repair its agent, run: " + RejoinCommand(member.Name, commands)
		}
		r.warnf("member %s is not ready: %s%s", member.Name, member.Cause, repair).Member = member.Name
	}
	r.Healthy = len(r.Problems) == 0
}

// judgeBackup reports a last backup that is older than maxAge. With no backup, the age counts from the install.
func (r judgement) judgeBackup(maxAge config.Lifetime, installed time.Time, commands cmdline.Target) {
	last := cmp.Or(r.LastBackup, installed)
	if maxAge.Duration > 0 && !last.IsZero() && time.Since(last) > maxAge.Duration {
		r.problemf("no backup has been taken for %s, and backup.maxAge is %s; run: %s", duration.HumanDuration(time.Since(last)), &maxAge, commands.Installer("backup", "FILE")).
			FixedBy("backup")
	}
}

func (r judgement) judgeAgents(commands cmdline.Target) {
	var behind []string
	controlPlane, err := version.ParseSemantic(r.Version)
	for _, member := range r.Members {
		if agent, unknown := version.ParseSemantic(member.AgentVersion); err == nil && unknown == nil && agent.LessThan(controlPlane) {
			behind = append(behind, fmt.Sprintf("%s (%s)", member.Name, member.AgentVersion))
		}
	}
	if text := "these agents are older than the control plane: " + fault.FirstFew(behind); len(behind) > 0 && r.OwnedBy != "" {
		r.warnf("%s", text)
	} else if len(behind) > 0 {
		r.warnf("%s; run: %s", text, commands.Installer("upgrade")).FixedBy("upgrade")
	}
}

func repairOf(c report.Component) []string {
	if member, found := strings.CutPrefix(c.Name, string(config.NameEstimator)+"-"); found {
		return []string{"join", member}
	}
	return []string{"install"}
}

// nearQuota is the share of its quota from which etcd's size is a warning.
const nearQuota = 0.8

func (r judgement) judgeEtcd(c *config.Config, commands cmdline.Target) {
	healthy := 0
	var full *report.EtcdMember // every member reports the alarm, and the largest has caused it
	for _, member := range r.Etcd {
		if member.Healthy || member.NoSpace {
			healthy++
		}
		if member.NoSpace && (full == nil || member.DatabaseBytes > full.DatabaseBytes) {
			full = &member
		}
	}
	if full != nil {
		r.problemf("the database of %s has reached its quota, and etcd refuses writes; %s", full.Name, etcdapi.SpaceHint(*full, c, commands)).
			FixedBy("etcd", "defrag")
	}
	for _, member := range r.Etcd {
		switch {
		case member.Healthy && float64(member.DatabaseBytes) > nearQuota*float64(member.QuotaBytes):
			share := 100 * member.DatabaseBytes / member.QuotaBytes
			r.warnf("the database of %s has reached %d%% of its quota; %s", member.Name, share, etcdapi.SpaceHint(member, c, commands)).
				FixedBy("etcd", "defrag")
		case member.Healthy || member.NoSpace:
		case r.OwnedBy != "":
			r.problemf("%s is not healthy: %s", member.Name, member.Cause)
		case healthy > len(r.Etcd)/2:
			r.problemf("%s is not healthy: %s; if its disk or node is gone, run: %s", member.Name, member.Cause, commands.Installer("etcd", "replace", member.Name)).
				FixedBy("etcd", "replace", member.Name)
		default:
			r.problemf("%s is not healthy: %s; if etcd's data is gone, run: %s", member.Name, member.Cause, commands.Installer("restore", "FILE")).
				FixedBy("restore")
		}
	}
}

// judgeCertificates names the first to expire of each kind, since each kind has its own fix.
func (r judgement) judgeCertificates(commands cmdline.Target) {
	renew := "run: " + commands.Installer("certs", "renew")
	said := map[string]bool{}
	for _, c := range r.Certificates {
		fix, command := renew, []string{"certs", "renew"}
		switch name := pki.Name(c.Name); {
		case r.OwnedBy != "":
			command, fix = []string{"adopt"}, "to take the install over and renew it, run: "+commands.Installer("adopt")
		case name == pki.ExternalEtcdCA:
			command, fix = nil, "give the new one: "+commands.Installer("install", "--external-etcd-ca-cert-path", "FILE")
		case name == pki.ExternalEtcdClient:
			command, fix = nil, "give a new one: "+commands.Installer("install", "--external-etcd-client-cert-path", "FILE", "--external-etcd-client-key-path", "FILE")
		case name.IsRoot():
			command, fix = []string{"certs", "rotate-ca"}, "run: "+commands.Installer("certs", "rotate-ca")
			if r.CARotation != "" {
				command, fix = nil, "complete the CA rotation"
			}
		case r.endsWithItsCA(c):
			continue
		}
		if c.DaysLeft >= renewWithinDays || said[fix] {
			continue
		}
		said[fix] = true
		if c.DaysLeft < 0 {
			r.problemf("the certificate %s has expired; %s", c.Name, fix).FixedBy(command...)
		} else {
			r.warnf("the certificate %s expires on %s; %s", c.Name, c.NotAfter.Format(time.DateOnly), fix).FixedBy(command...)
		}
	}
}

// endsWithItsCA reports whether renewing a certificate would gain no time.
func (r judgement) endsWithItsCA(leaf report.Certificate) bool {
	for _, c := range r.Certificates {
		if pki.Name(c.Name).IsRoot() && !c.NotAfter.After(leaf.NotAfter) {
			return true
		}
	}
	return false
}
