package promote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// checkTemplates finds what the control plane would refuse, and plans the overrides.
func (p *Plan) checkTemplates(ctx context.Context) error {
	if err := p.checkNodePorts(ctx); err != nil {
		return fmt.Errorf("cannot list the control plane's Services: %w", err)
	}
	type answer struct {
		item    *item
		stored  *unstructured.Unstructured
		refusal error
	}
	var answers []*answer
	for _, i := range p.Where((*item).staged) {
		answers = append(answers, &answer{item: i, stored: i.template})
	}
	err := kube.Parallel(ctx, answers, func(ctx context.Context, a *answer) error {
		stored, err := p.tryTemplate(ctx, a.item)
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
			a.refusal = err
		} else if err != nil {
			return fmt.Errorf("cannot ask the control plane whether it accepts %s: %w", a.item.Ref, err)
		} else if stored != nil {
			a.stored = withFamiliesOf(stored, a.item.template)
		}
		return nil
	})
	for _, a := range answers {
		if a.refusal != nil {
			p.Report(fault.Fatal, p.remedy(a.refusal), "the control plane would refuse %s: %v", a.item.Ref, a.refusal)
		} else if !p.request.NoPolicy {
			p.planOverrides(a.item, a.stored)
		}
	}
	return err
}

// tryTemplate creates a template in a dry run. It returns nil if the template is accepted but no stored form is known.
func (p *Plan) tryTemplate(ctx context.Context, i *item) (*unstructured.Unstructured, error) {
	if i.action == resume {
		return i.Existing, nil
	}
	if !p.Karmada.HasKind(i.GroupKind) { // its CRD is the member's, which has accepted it
		return nil, nil
	}
	template := i.template.DeepCopy()
	if namespace := p.Known[objects.Ref{GroupKind: objects.NamespaceKind, Name: i.Namespace}]; namespace != nil && namespace.Existing == nil {
		template.SetNamespace(metav1.NamespaceDefault) // a dry run needs a namespace that exists
	}
	stored, err := p.Karmada.Dynamic.Resource(i.Resource).Namespace(template.GetNamespace()).Create(ctx,
		template, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) {
		return nil, nil
	}
	return stored, err
}

// withFamiliesOf gives a Service's template the IP families that the control plane fills in. It has both, and a member may have one.
func withFamiliesOf(stored, template *unstructured.Unstructured) *unstructured.Unstructured {
	filled, _, _ := unstructured.NestedStringSlice(stored.Object, "spec", "ipFamilies")
	given, _, _ := unstructured.NestedStringSlice(template.Object, "spec", "ipFamilies")
	if objects.RefOf(template).GroupKind != objects.ServiceKind || len(filled) <= len(given) {
		return template
	}
	template = template.DeepCopy()
	_ = unstructured.SetNestedStringSlice(template.Object, filled, "spec", "ipFamilies") // spec is a map
	return template
}

const (
	nodePortRangeFlag = "service-node-port-range"
	serviceRangeFlag  = "service-cluster-ip-range"
)

// remedy is the hint for a template that the control plane refuses.
func (p *Plan) remedy(refusal error) string {
	switch text := refusal.Error(); {
	case strings.Contains(text, "not in the valid range"):
		return p.apiServerHint("Widen the range of node ports", nodePortRangeFlag, "30000-32767")
	case strings.Contains(text, "not configured on this cluster"), strings.Contains(text, "not configured for dual-stack"):
		return p.apiServerHint("Give Karmada's API server both IP families", serviceRangeFlag, manifests.ServiceRanges)
	}
	return "Change the object on the member, or the rule in the control plane that refuses it."
}

func (p *Plan) apiServerHint(text, flag, value string) string {
	return p.flagHint(text, config.NameAPIServer, config.Arg{Name: flag, Value: value})
}

// flagHint has the command that sets one flag of a component, and keeps its other extra arguments.
func (p *Plan) flagHint(text string, component config.Name, wanted config.Arg) string {
	if !p.Plane.IsManaged() {
		return fmt.Sprintf("%s: start %s with %s.", text, component, wanted)
	}
	option, words := "--"+string(component)+"-extra-args=", []string{"--yes"}
	for _, arg := range p.Plane.Install.Config.Component(component).ExtraArgs {
		if arg.Name != wanted.Name {
			words = append(words, option+arg.String())
		}
	}
	return fault.CommandHint(text, p.Plane.Commands.Installer("install", append(words, option+wanted.String())...))
}

var emptyWorkloadsFlag = config.Arg{Name: "enable-empty-workload-propagation", Value: "true"}

// wouldHaveNoMember assumes the scheduler's defaults if its flags are unknown.
func (p *Plan) wouldHaveNoMember(i *item) bool {
	return !p.request.NoPolicy && p.Interpreter.IsEmptyWorkload(i.Live) &&
		!slices.ContainsFunc(p.Plane.Install.Config.Component(config.NameScheduler).ExtraArgs, func(arg config.Arg) bool {
			return arg.Name == emptyWorkloadsFlag.Name && arg.Value != "false"
		})
}

func (p *Plan) skipEmptyWorkload(i *item) {
	hint := p.flagHint("Scale it up first, or let Karmada place such workloads", config.NameScheduler, emptyWorkloadsFlag)
	p.skipItem(i, "it is scaled to zero, so Karmada would place it on no member", hint)
	if !i.Named {
		p.Report(fault.Warning, hint, "%s stays with the member: %s", i.Ref, i.reason)
	}
}

// checkNodePorts finds node ports that are taken in the control plane or outside its range. A dry run does not check the range.
func (p *Plan) checkNodePorts(ctx context.Context) error {
	allowed := utilnet.PortRange{Base: 30000, Size: 2768}
	for _, arg := range p.Plane.Install.Config.Component(config.NameAPIServer).ExtraArgs {
		if arg.Name == nodePortRangeFlag {
			_ = allowed.Set(arg.Value) // the API server has accepted this value
		}
	}
	wanted, widened := map[int32]*item{}, allowed
	var outside []string
	for _, i := range p.Where(func(i *item) bool { return i.action == create && i.GroupKind == objects.ServiceKind }) {
		service, err := objects.Decode[corev1.Service](i.Live)
		if err != nil {
			return err
		}
		for _, port := range nodePorts(service) {
			if other := wanted[port]; other != nil && other != i {
				p.Report(fault.Fatal, "Give one of the two another node port.",
					"%s and %s both have node port %d, and the control plane has one range for all members", other.Ref, i.Ref, port)
			}
			wanted[port] = i
			if !allowed.Contains(int(port)) {
				outside = append(outside, fmt.Sprintf("%d of %s", port, i.Ref))
				first := min(widened.Base, int(port))
				widened = utilnet.PortRange{Base: first, Size: max(widened.Base+widened.Size, int(port)+1) - first}
			}
		}
	}
	if len(outside) > 0 {
		severity, certainty := fault.Fatal, "is"
		if p.Plane.SettingsUnknown {
			severity, certainty = fault.Warning, "may be"
		}
		p.Report(severity, p.apiServerHint("Widen the range of node ports", nodePortRangeFlag, widened.String()),
			"node port %s %s outside the control plane's range, %s", fault.FirstFew(outside), certainty, allowed)
	}
	if len(wanted) == 0 {
		return nil
	}
	return objects.Visit(ctx, p.Karmada.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("services")), func(other *corev1.Service) {
		for _, port := range nodePorts(other) {
			if i := wanted[port]; i != nil {
				p.Report(fault.Fatal, "Give one of the two another node port.",
					"%s has node port %d, which Service %s/%s uses in the control plane", i.Ref, port, other.Namespace, other.Name)
			}
		}
	})
}

func nodePorts(service *corev1.Service) []int32 {
	ports := []int32{service.Spec.HealthCheckNodePort}
	for _, port := range service.Spec.Ports {
		ports = append(ports, port.NodePort)
	}
	return slices.DeleteFunc(ports, func(port int32) bool { return port == 0 })
}

// whyNotBindable says why Karmada could not create an object's binding or Works, or returns "".
func whyNotBindable(ref objects.Ref) string {
	for _, derived := range []struct{ kind, name string }{{"binding", ref.BindingName().Name}, {"Work", ref.WorkName()}} {
		switch {
		case len(derived.name) > validation.DNS1123SubdomainMaxLength:
			return fmt.Sprintf("the name of its %s would have %d characters, and the limit is %d", derived.kind, len(derived.name), validation.DNS1123SubdomainMaxLength)
		case len(validation.IsDNS1123Subdomain(derived.name)) > 0:
			return fmt.Sprintf("the name of its %s would be %q, which is not a valid DNS subdomain", derived.kind, derived.name)
		}
	}
	return ""
}

// effectInControlPlane says what a template would do there, since Karmada's API server treats it as its own. It is "" for most.
func effectInControlPlane(template *unstructured.Unstructured) string {
	isDefault := func(prefix string) bool { return template.GetAnnotations()[prefix+"/is-default-class"] == "true" }
	switch kind := objects.RefOf(template).GroupKind; {
	case kind.Group == "admissionregistration.k8s.io":
		return "admit or refuse requests"
	case kind.Group == "apiregistration.k8s.io":
		return "send the requests for its API to a Service that does not run"
	case kind.Group == "flowcontrol.apiserver.k8s.io":
		return "limit requests"
	case kind.Group == "scheduling.k8s.io" && template.Object["globalDefault"] == true, isDefault("storageclass.kubernetes.io"), isDefault("ingressclass.kubernetes.io"):
		return "become the default class of new templates"
	case kind == objects.ClusterRoleKind:
		for key := range template.GetLabels() {
			if strings.HasPrefix(key, rbacv1.GroupName+"/aggregate-to-") {
				return "add its rules to the built-in roles"
			}
		}
	case kind.Group == rbacv1.GroupName:
		binding, err := objects.Decode[rbacv1.RoleBinding](template)
		if err != nil {
			return ""
		}
		// Whoever may edit a namespace can act as its accounts. A RoleBinding for them gives nothing beyond that namespace.
		for _, subject := range binding.Subjects {
			if subject.Kind != rbacv1.ServiceAccountKind || karmadaapi.IsReserved(subject.Namespace) || binding.Namespace == "" {
				return fmt.Sprintf("give %s %q the permissions of %s %q", subject.Kind, subject.Name, binding.RoleRef.Kind, binding.RoleRef.Name)
			}
		}
	}
	return ""
}
