package member

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// labelsAnnotation lists the labels of a Cluster that came from the config file, so that one taken out of the file is removed.
const labelsAnnotation = "karmada-install.io/labels"

// Listed is the join of a member that the config file lists.
type Listed struct {
	*Join
}

// OpenListed validates a member's entry, and reads its kubeconfig. It sends no request.
func OpenListed(ctx context.Context, entry config.Member, target karmada.Target) (*Listed, error) {
	request := JoinRequest{
		Name: entry.Name, Endpoint: entry.Endpoint, KarmadaEndpoint: entry.KarmadaEndpoint, Estimator: entry.Estimator,
		Provider: entry.Provider, Region: entry.Region, Zones: entry.Zones, SetsProvider: true, SetsRegion: true, SetsZones: true,
	}
	err := request.Complete(cmp.Or(entry.Mode, "push"))
	if err != nil {
		return nil, fault.Usagef("spec.members, %s: %v", entry.Name, err)
	}
	source := kube.Source{Kubeconfig: cmp.Or(entry.Kubeconfig, target.Source.Kubeconfig), Context: entry.Context}
	if request.Cluster, err = karmada.Open(ctx, source, entry.Name); err != nil {
		return nil, fault.From(err).Hintf("Check its kubeconfig and context in spec.members.")
	}
	return &Listed{&Join{JoinRequest: request, target: target, labels: entry.Labels}}, nil
}

// Identify returns the ID of the member's cluster, or why it cannot be used.
func (l *Listed) Identify(ctx context.Context) (string, error) {
	id, err := karmada.ClusterID(ctx, l.Cluster)
	if err != nil {
		return "", fault.Refusef("cannot use member %s at %s: %s", l.Name, l.Cluster.REST.Host, fault.Reason(err)).
			Hintf("%s", l.Cluster.ConnectionHint(err, "Check its kubeconfig and context in spec.members."))
	}
	return id, nil
}

// Differences checks the join, and lists why it has to run. The labels need no join, so they are not among those.
func (l *Listed) Differences(ctx context.Context, plane *karmada.ControlPlane) (differences []string, err error) {
	if err := l.check(ctx, plane); err != nil {
		return nil, err
	}
	if l.existing == nil {
		return []string{fmt.Sprintf("joins in %s mode", l.modeName())}, nil
	}
	if !util.IsClusterReady(&l.existing.Status) {
		differences = append(differences, "is not Ready, so it joins again")
	}
	was := l.existing.Spec
	for _, field := range [][3]string{
		{"endpoint", was.APIEndpoint, l.Endpoint}, {"provider", was.Provider, l.Provider}, {"region", was.Region, l.Region},
		{"zones", strings.Join(was.Zones, ","), strings.Join(l.Zones, ",")},
	} {
		if field[1] != field[2] {
			differences = append(differences, fmt.Sprintf("%s: %q -> %q", field[0], field[1], field[2]))
		}
	}
	if l.Mode == Pull {
		lines, err := compareComponent(ctx, l.Cluster, l.agentDeployment())
		if err != nil {
			return nil, err
		}
		differences = append(differences, lines...)
		if stored, err := storedAgentConfig(ctx, l.Cluster, l.namespace(), l.karmada); err != nil {
			return nil, err
		} else if stored != nil && stored.server.Server != l.karmada.Server {
			differences = append(differences, fmt.Sprintf("karmadaEndpoint: %q -> %q", stored.server.Server, l.karmada.Server))
		}
	}
	if !l.Estimator {
		return differences, nil
	}
	lines, err := compareComponent(ctx, plane.Host, l.estimatorDeployment(nil))
	return append(differences, lines...), err
}

// compareComponent ignores the checksum of the kubeconfig, which is known only once credentials are issued.
func compareComponent(ctx context.Context, cluster *kube.Cluster, wanted *appsv1.Deployment) ([]string, error) {
	live, err := cluster.AppsV1().Deployments(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return []string{"Deployment " + wanted.Name + " is created"}, nil
	}
	if err != nil {
		return nil, err
	}
	wanted.Spec.Template.Annotations[manifests.SecretsAnnotation] = live.Spec.Template.Annotations[manifests.SecretsAnnotation]
	difference, err := cluster.Compare(ctx, wanted)
	if !difference.Exists() {
		return nil, err
	}
	return append([]string{"Deployment " + wanted.Name + " changes:"}, difference.Lines...), nil
}

// LabelChanges describes what SetLabels would do to a member's record, which may be nil.
func (l *Listed) LabelChanges(record *clusterv1alpha1.Cluster) (lines []string) {
	patch := l.labelPatch(cmp.Or(record, &clusterv1alpha1.Cluster{}))
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if value := patch[key]; value == nil {
			lines = append(lines, "label "+key+" is removed")
		} else {
			lines = append(lines, "label "+key+"="+*value)
		}
	}
	return lines
}

func (l *Listed) labelPatch(record *clusterv1alpha1.Cluster) map[string]*string {
	patch := map[string]*string{}
	for key := range strings.FieldsSeq(record.Annotations[labelsAnnotation]) {
		if _, listed := l.labels[key]; !listed {
			patch[key] = nil
		}
	}
	for key, value := range l.labels {
		if current, found := record.Labels[key]; !found || current != value {
			patch[key] = &value
		}
	}
	return patch
}

// SetLabels gives the member the file's labels, and keeps those from elsewhere. It reports whether a label changed.
func (l *Listed) SetLabels(ctx context.Context, plane *karmada.ControlPlane) (bool, error) {
	record, err := plane.Member(ctx, l.Name)
	if err != nil {
		return false, err
	}
	keys := strings.Join(slices.Sorted(maps.Keys(l.labels)), " ")
	metadata := kube.Annotated(labelsAnnotation, keys)
	metadata.Labels = l.labelPatch(record)
	if len(metadata.Labels) == 0 && record.Annotations[labelsAnnotation] == keys {
		return false, nil
	}
	return len(metadata.Labels) > 0, plane.PatchMember(ctx, l.Name, metadata.Patch())
}

// Findings are those of the last check.
func (l *Listed) Findings() []fault.Finding { return l.findings }

// Entries describes the members that have joined, as a config file lists them.
func Entries(ctx context.Context, plane *karmada.ControlPlane) ([]config.Member, error) {
	records, err := plane.Members(ctx)
	if err != nil {
		return nil, err
	}
	estimators, err := plane.Host.Inventory(ctx, plane.Install.Config.Namespace(), kube.Selector{Labels: manifests.ManagedSelector}, kube.Deployments)
	if err != nil {
		return nil, err
	}
	var entries []config.Member
	for _, record := range records {
		spec, listed := record.Spec, plane.Install.Config.Members
		entry := config.Member{Name: record.Name, Endpoint: spec.APIEndpoint}
		// An address that the file has left open stays open.
		if i := slices.IndexFunc(listed, func(m config.Member) bool { return m.Name == record.Name }); i >= 0 {
			entry = listed[i]
		}
		entry.Mode, entry.Labels = strings.ToLower(string(spec.SyncMode)), record.Labels
		entry.Provider, entry.Region, entry.Zones = spec.Provider, spec.Region, spec.Zones
		entry.Estimator = slices.ContainsFunc(estimators, func(d *metav1.PartialObjectMetadata) bool { return d.Name == estimatorName(record.Name) })
		entries = append(entries, entry)
	}
	return entries, nil
}
