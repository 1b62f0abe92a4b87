package objects

import (
	"context"
	"fmt"
	"sync"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	"github.com/karmada-io/karmada/pkg/resourceinterpreter/customized/declarative"
	"github.com/karmada-io/karmada/pkg/resourceinterpreter/default/native"
	"github.com/karmada-io/karmada/pkg/resourceinterpreter/default/thirdparty"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

const interpretDependency = configv1alpha1.InterpreterOperationInterpretDependency

// Interpreter asks Karmada's own interpreters, in Karmada's order. Only the first that has a hook for a kind answers.
type Interpreter struct {
	custom     *declarative.ConfigurableInterpreter
	webhooks   *webhooks
	thirdParty *thirdparty.ConfigurableInterpreter
	native     *native.DefaultInterpreter
	// lua runs one script at a time: each has a deadline in wall-clock time, which it could miss if many ran at once.
	lua sync.Mutex
}

// thirdPartyRules are read once, because their YAML takes a tenth of a second.
var thirdPartyRules = sync.OnceValue(thirdparty.NewConfigurableInterpreter)

func newInterpreter(customizations []configv1alpha1.ResourceInterpreterCustomization, hooks *webhooks) *Interpreter {
	var loaded []*configv1alpha1.ResourceInterpreterCustomization
	for i := range customizations {
		loaded = append(loaded, &customizations[i])
	}
	custom := declarative.NewConfigurableInterpreter(nil)
	custom.LoadConfig(loaded)
	return &Interpreter{custom: custom, webhooks: hooks, thirdParty: thirdPartyRules(), native: native.NewDefaultInterpreter()}
}

func LoadInterpreter(ctx context.Context, plane *karmada.ControlPlane) (*Interpreter, error) {
	config := plane.Karmada.ConfigV1alpha1()
	customizations, err := config.ResourceInterpreterCustomizations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot read the interpreter customizations: %w", err)
	}
	configurations, err := config.ResourceInterpreterWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot read the interpreter webhooks: %w", err)
	}
	return newInterpreter(customizations.Items, newWebhooks(plane, configurations.Items)), nil
}

func (in *Interpreter) Dependencies(ctx context.Context, object *unstructured.Unstructured) ([]configv1alpha1.DependentObjectReference, error) {
	kind := object.GroupVersionKind()
	script := in.thirdParty.GetDependencies
	if in.custom.HookEnabled(kind, interpretDependency) {
		script = in.custom.GetDependencies
	} else if hook := in.webhooks.first(kind); hook != nil {
		return in.webhooks.dependencies(ctx, hook, object)
	}
	in.lua.Lock()
	references, answered, err := script(object)
	in.lua.Unlock()
	if answered || err != nil || !in.native.HookEnabled(kind, interpretDependency) {
		return references, err
	}
	return in.native.GetDependencies(object)
}

// KnowsDependencies reports whether any interpreter can tell what a kind depends on.
func (in *Interpreter) KnowsDependencies(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	return in.custom.HookEnabled(kind, interpretDependency) || in.webhooks.first(kind) != nil ||
		in.thirdParty.HookEnabled(kind, interpretDependency) || in.native.HookEnabled(kind, interpretDependency)
}

// IsEmptyWorkload reports whether an object has no replicas, but says what each would need. Karmada's scheduler gives it no member.
func (in *Interpreter) IsEmptyWorkload(object *unstructured.Unstructured) bool {
	in.lua.Lock()
	defer in.lua.Unlock()
	replicas, needs, answered, err := in.custom.GetReplicas(object)
	if !answered {
		replicas, needs, answered, err = in.thirdParty.GetReplicas(object)
	}
	if !answered && in.native.HookEnabled(object.GroupVersionKind(), configv1alpha1.InterpreterOperationInterpretReplica) {
		replicas, needs, err = in.native.GetReplicas(object)
	}
	return err == nil && replicas == 0 && needs != nil
}

// AsApplied is what Karmada would write over live, given the template: the fields that it leaves to the member are kept.
func (in *Interpreter) AsApplied(template, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	desired := Portable(template)
	if RefOf(live).GroupKind == ServiceKind && !HasField(desired, "spec", "ipFamilies") && HasField(desired, "spec", "ipFamilyPolicy") {
		CopyField(desired, live, "spec", "ipFamilies") // the member's API server does this
	}
	in.lua.Lock()
	defer in.lua.Unlock()
	if retained, answered, err := in.custom.Retain(desired, live); answered {
		return retained, err
	}
	if retained, answered, err := in.thirdParty.Retain(desired, live); answered {
		return retained, err
	}
	if in.native.HookEnabled(desired.GroupVersionKind(), configv1alpha1.InterpreterOperationRetain) {
		return in.native.Retain(desired, live)
	}
	return desired, nil
}

// BuiltInInterpreter has only the rules that come with Karmada.
func BuiltInInterpreter() *Interpreter { return newInterpreter(nil, &webhooks{}) }
