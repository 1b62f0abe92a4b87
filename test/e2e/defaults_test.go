//go:build e2e && linux

package e2e

import (
	"net"
	"net/http"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// Its install is a trial: on emptyDir, with a ClusterIP, and with certificates for an hour.
func TestCoreTrialSaysWhatIsTrue(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	out := e.install(unhurried, "--etcd-storage-mode=emptyDir", "--karmada-apiserver-service-type=ClusterIP", "--cert-validity-period=1h")
	e.runCases(
		labCase{"a finished step has no unfinished count", func(e *env) {
			for _, step := range eventsOf[event.Step](out) {
				if step.State == event.StepDone && step.Ready < step.Desired {
					e.t.Errorf("%s is done with %d of %d", step.ID, step.Ready, step.Desired)
				}
			}
		}},
		labCase{"settings that cannot work are refused by name", refusesSettingsByName},
		labCase{"an agent gets no address that cannot work", agentGetsAnAddressThatWorks},
		labCase{"install renews what expires soon", installRenewsCertificates},
		labCase{"a restore keeps data that it could not read", restoreKeepsUnreadData},
		labCase{"uninstall says that the data is gone", func(e *env) {
			if summary := e.run("uninstall", "--yes").result().Summary; !strings.Contains(summary, "Its data was on emptyDir, and is deleted") {
				e.t.Errorf("it says: %s", summary)
			}
		}},
	)
}

func refusesSettingsByName(e *env) {
	e.tryCheck("--karmada-apiserver-extra-args=--anonymous-auth=false").wantCode(3).wantText("--anonymous-auth=false, and would never become ready")
	e.tryCheck("--feature-gates=FailOver=true").wantCode(2).wantText("the nearest is Failover")
}

func agentGetsAnAddressThatWorks(e *env) {
	join := e.joinArgs(member1, "--mode=pull")
	e.try(append(join, "--dry-run")...).wantCode(3).wantText(".svc:5443, which an agent on the member cannot reach", "--karmada-endpoint")
	e.run("join", "itself", "--mode=pull", "--cluster-kubeconfig", e.kubeconfig(host), "--dry-run") // the host's own pods resolve that name

	// This is how the chart's Karmada looks: its own kubeconfig works, and cluster-info does not. Its namespace is not known.
	e.kubectl(host, "-n", installNamespace, "expose", "service", "karmada-apiserver", "--name=outside", "--type=NodePort")
	address := "https://" + net.JoinHostPort(e.kubectl(host, "get", "node", "node1", "-o", "jsonpath={.status.addresses[0].address}"),
		e.fieldOf(host, installNamespace, "service/outside", "{.spec.ports[0].nodePort}"))
	e.karmadaConfig = e.editedKubeconfigOf(karmada, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server, cluster.TLSServerName = address, "localhost"
	})
	e.eventuallyShows("ok", karmada, "get", "--raw", "/readyz")
	e.run(append(join, "--kubeconfig", e.kubeconfig(karmada), "--namespace=other")...)
	e.run("unjoin", member1, "--yes", noTimeout)
	e.kubectl(host, "-n", installNamespace, "delete", "service", "outside")
}

func installRenewsCertificates(e *env) {
	pods := e.podIdentities()
	e.run("install", "--yes").wantChanged(false)
	e.wantRolled(pods)
	e.run("install", "--yes", "--cert-validity-period=365d")
	if soonest := e.wantHealthy().Certificates[0]; soonest.DaysLeft != 364 {
		e.t.Errorf("%s has %d days left", soonest.Name, soonest.DaysLeft)
	}
}

func restoreKeepsUnreadData(e *env) {
	file, pods := e.backUp("trial.backup"), e.podIdentities()
	unreadable := e.behindProxy(host, func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/etcd-0/portforward") {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			api.ServeHTTP(w, r)
		})
	})
	e.try("restore", file, "--yes", "--kubeconfig", unreadable, "--wait-component-ready-timeout=20s").wantCode(3).wantText("the backup before this change failed")
	e.wantRolled(pods)
}
