// Package member joins clusters to a Karmada control plane, and removes them again.
// Its objects have the names that karmadactl gives them, so a member that karmadactl joined can leave too.
package member

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/distribution/reference"
	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// The modes say which side opens the connection.
const (
	Push = clusterv1alpha1.Push
	Pull = clusterv1alpha1.Pull
)

// JoinRequest is what the user asked for. Name, Mode and Cluster are required.
type JoinRequest struct {
	Name    string
	Mode    clusterv1alpha1.ClusterSyncMode
	Cluster *kube.Cluster
	// Endpoint is the member's address as the control plane sees it; KarmadaEndpoint is the reverse, for an agent.
	Endpoint, KarmadaEndpoint string
	// EndpointIsCertain has the join wait for an Endpoint that does not answer, since DNS or the network may lag behind a restart.
	EndpointIsCertain bool
	Provider, Region  string
	Zones             []string
	// Unless these are set, a member that joins again keeps its provider, region and zones.
	SetsProvider, SetsRegion, SetsZones bool
	Estimator                           bool
	// AgentImage, PullVia and Bundle replace what the install's settings say.
	AgentImage string
	PullVia    config.Route
	Bundle     string
	// Overwrite accepts the changes that Karmada would make to the cluster as soon as it has joined.
	Overwrite bool
}

// Complete sets the mode from its name, puts the addresses and paths in their full form, and validates the request.
func (r *JoinRequest) Complete(mode string) error {
	var known bool
	r.Mode, known = map[string]clusterv1alpha1.ClusterSyncMode{"push": Push, "pull": Pull}[strings.ToLower(mode)]
	if !known {
		return fault.Usagef("--mode: %q is neither push nor pull", mode)
	}
	if r.PullVia != "" && !slices.Contains(config.Routes, r.PullVia) {
		return fault.Usagef("--pull-via: %q is not one of auto, cri, kind-load, kubelet, none", r.PullVia)
	}
	if _, err := reference.ParseNormalizedNamed(r.AgentImage); r.AgentImage != "" && err != nil {
		return fault.Usagef("--karmada-agent-image: %v", err)
	}
	r.Bundle = config.ExpandHome(r.Bundle)
	parse := func(flag string, endpoint *string) (err error) {
		if *endpoint == "" {
			return nil
		}
		if *endpoint, err = ParseEndpoint(*endpoint); err != nil {
			return fault.Usagef("%s: %v", flag, err)
		}
		return nil
	}
	return errors.Join(parse("--cluster-endpoint", &r.Endpoint), parse("--karmada-endpoint", &r.KarmadaEndpoint), r.Validate())
}

// Validate refuses a request that no cluster could accept.
func (r *JoinRequest) Validate() error {
	longest, limitedBy := 48, "Karmada"
	if r.Estimator {
		longest, limitedBy = validation.DNS1035LabelMaxLength-len(estimatorName("")), "the estimator's Service"
	}
	if len(validation.IsDNS1123Label(r.Name)) > 0 || len(r.Name) > longest {
		return fault.Usagef("%q cannot be a member's name: %s allows up to %d lower-case letters, digits and inner dashes", r.Name, limitedBy, longest)
	}
	if pushAccount(r.Name).name == karmada.Impersonator {
		return fault.Usagef("%q cannot be a member's name: Karmada has an account of its own by that name", r.Name)
	}
	for _, value := range append([]string{r.Provider, r.Region}, r.Zones...) {
		if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
			return fault.Usagef("%q cannot be a provider, region or zone: %s", value, problems[0])
		}
	}
	if r.Mode != Pull && (r.KarmadaEndpoint != "" || r.AgentImage != "") {
		return fault.Usagef("--karmada-endpoint and --karmada-agent-image are for the agent, which only --mode pull runs")
	}
	return nil
}

// Join makes one cluster a member. Begin or Check comes first; then its steps, each safe to repeat.
type Join struct {
	JoinRequest
	target   karmada.Target
	plane    *karmada.ControlPlane
	findings []fault.Finding

	id string
	// labels are those that the Cluster gets after the join.
	labels   map[string]string
	existing *clusterv1alpha1.Cluster
	arrivals objects.Arrivals
	// karmada is where the agent connects.
	karmada     *clientcmdapi.Cluster
	agentConfig []byte
	pullSecrets []string
	onOpenShift bool
	// keepsAgentLimits is set for a running agent without the request limits, so that its pod does not restart only to get them.
	keepsAgentLimits bool

	access, impersonation credential
}

// Check decides the addresses, and refuses a join that would confuse two clusters. It only reads.
func (j *Join) Check(ctx context.Context, plane *karmada.ControlPlane, emit event.Sink) error {
	err := j.check(ctx, plane)
	engine.Plan{Findings: j.findings}.Emit(emit)
	return err
}

func (j *Join) report(severity fault.Severity, format string, args ...any) {
	j.findings = append(j.findings, severity.Findingf(format, args...))
}

func (j *Join) check(ctx context.Context, plane *karmada.ControlPlane) (err error) {
	j.plane, j.findings, j.pullSecrets = plane, nil, nil
	if j.Estimator && plane.Host == nil {
		return fault.Refusef("--estimator runs a Deployment on the host cluster").Hintf("Give the host's kubeconfig instead of Karmada's.")
	}
	if j.Estimator && plane.Install.Foreign != nil {
		return fault.Refusef("--estimator adds a Deployment to a control plane that another tool manages").WithCommand("To take it over", plane.Commands.Installer("adopt"))
	}
	if j.id, err = karmada.ClusterID(ctx, j.Cluster); err != nil {
		return fault.Refusef("cannot use the cluster at %s: %s", j.Cluster.REST.Host, fault.Reason(err)).
			Hintf("%s", j.Cluster.ConnectionHint(err, "Check --cluster-kubeconfig and --cluster-context."))
	}
	if own, err := karmada.ClusterID(ctx, plane.API); err == nil && own == j.id {
		return fault.Refusef("%s is the Karmada API itself, which cannot be its own member", j.Cluster.REST.Host).
			Hintf("Give the member's kubeconfig to --cluster-kubeconfig.")
	}
	if err := j.checkName(ctx); err != nil {
		return err
	}
	if err := j.keepSettings(ctx); err != nil {
		return err
	}
	if err := j.chooseEndpoint(ctx); err != nil {
		return err
	}
	if err := j.checkPatches(); err != nil {
		return err
	}
	if j.Mode == Pull {
		if err := j.checkAgent(ctx); err != nil {
			return err
		}
	}
	return j.checkConflicts(ctx)
}

// checkConflicts is for a cluster that is not a member now. It may have been one, and have changed since.
func (j *Join) checkConflicts(ctx context.Context) (err error) {
	if j.existing != nil {
		return nil
	}
	record := j.record()
	record.Labels = j.labels
	j.arrivals, err = objects.CompareArrivals(ctx, j.plane, record, j.Cluster)
	conflicts := j.arrivals.Conflicts
	if err != nil && !j.Overwrite {
		return fault.Refusef("cannot tell what Karmada would change on %s: %s", j.Name, fault.Reason(err)).
			Hintf("Fix that, or run join with --overwrite to accept any change.")
	}
	if err != nil {
		j.report(fault.Warning, "Cannot tell all that Karmada would change on %s: %s", j.Name, fault.Reason(err))
	}
	severity := fault.Conflict
	if j.Overwrite {
		severity = fault.Warning
	}
	for _, conflict := range conflicts {
		j.report(severity, "%s", conflict)
	}
	if len(conflicts) == 0 || j.Overwrite {
		return nil
	}
	return fault.Refusef("Karmada would change %s on %s, such as this: %s", fault.Counted(len(conflicts), "object"), j.Name, conflicts[0]).
		Hintf("To keep the member's version, make the same change in the control plane, or take %s out of the policy. "+
			"To let the control plane's replace it, run join with --overwrite.", j.Name)
}

func (j *Join) checkName(ctx context.Context) error {
	members, err := j.plane.Members(ctx)
	if err != nil {
		return err
	}
	unjoin := func(name string) string { return j.plane.Commands.Installer("unjoin", name) }
	for i, other := range members {
		switch {
		case other.Name != j.Name && other.Spec.ID == j.id:
			return fault.Refusef("this cluster has already joined as %s", other.Name).WithCommand("Use that name, or first", unjoin(other.Name))
		case other.Name != j.Name:
		case other.Spec.ID != j.id:
			return fault.Refusef("the name %s is taken by a different cluster, at %s", j.Name, other.Spec.APIEndpoint).
				WithCommand("Choose another name, or first", unjoin(j.Name))
		case other.DeletionTimestamp != nil || other.Annotations[releasedAnnotation] != "":
			return fault.Refusef("member %s has an unfinished unjoin", j.Name).WithCommand("Finish that first", unjoin(j.Name))
		case other.Spec.SyncMode != j.Mode:
			return fault.Refusef("%s has already joined in %s mode", j.Name, strings.ToLower(string(other.Spec.SyncMode))).
				WithCommand("To change its mode, first", unjoin(j.Name))
		default:
			j.existing = &members[i]
		}
	}
	return nil
}

// keepSettings takes from an earlier join what this one does not name. An estimator needs its token renewed too.
func (j *Join) keepSettings(ctx context.Context) (err error) {
	if j.existing == nil {
		return nil
	}
	if !j.SetsProvider {
		j.Provider = j.existing.Spec.Provider
	}
	if !j.SetsRegion {
		j.Region = j.existing.Spec.Region
	}
	if !j.SetsZones {
		j.Zones = j.existing.Spec.Zones
	}
	estimator, err := estimatorOf(ctx, j.plane, j.Name)
	j.Estimator = j.Estimator || estimator != nil && manifests.IsManaged(estimator)
	return err
}

func (j *Join) chooseEndpoint(ctx context.Context) (err error) {
	switch {
	case j.Endpoint != "":
	// Ready may be from before a restart that gave the member another address.
	case j.existing != nil && j.existing.Spec.APIEndpoint != "" && util.IsClusterReady(&j.existing.Status) && (j.Mode == Pull || j.whyUnreachable(ctx) == ""):
		j.Endpoint = j.existing.Spec.APIEndpoint
	case kube.IsLocal(j.Cluster.REST.Host):
		if j.Endpoint, err = ownEndpoint(ctx, j.plane, j.Cluster); err != nil {
			return fault.Refusef("the kubeconfig's address, %s, works only on this machine, and no other address of the member was found: %v", j.Cluster.REST.Host, err).
				Hintf("Give one that the control plane can reach with --cluster-endpoint.")
		}
		j.report(fault.Info, "The kubeconfig's address, %s, works only on this machine; Karmada will use %s.", j.Cluster.REST.Host, j.Endpoint)
	default:
		if j.Endpoint, err = ParseEndpoint(j.Cluster.REST.Host); err != nil {
			return fault.Refusef("the kubeconfig's server: %v", err).Hintf("Give the member's HTTPS address with --cluster-endpoint.")
		}
	}
	return nil
}

// caBundle is the member's own CA and the kubeconfig's, since the endpoint may be a proxy with a CA of its own.
func (j *Join) caBundle(issued credential) ([]byte, error) {
	given := rest.CopyConfig(j.Cluster.REST)
	if err := rest.LoadTLSFiles(given); err != nil {
		return nil, err
	}
	if strings.Contains(string(issued.ca), strings.TrimSpace(string(given.CAData))) {
		return issued.ca, nil
	}
	return slices.Concat(issued.ca, []byte("\n"), given.CAData), nil
}

// proxyURL is the kubeconfig's proxy-url, unless that is of use only on this machine.
func (j *Join) proxyURL() string {
	if j.Cluster.REST.Proxy == nil {
		return ""
	}
	proxy, err := j.Cluster.REST.Proxy(&http.Request{})
	if err != nil || proxy == nil || kube.IsLocal(proxy.String()) {
		return ""
	}
	return proxy.String()
}

// namespace is the install's. The agent runs in one of the same name on the member.
func (j *Join) namespace() string { return j.plane.Install.Config.Namespace() }
