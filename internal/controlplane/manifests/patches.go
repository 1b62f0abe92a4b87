package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/tools/cache"
	strictjson "sigs.k8s.io/json"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// patched applies the user's patches to an object. CheckPatches has refused any that would fail.
func patched[T kube.Object](b Builder, object T) T {
	if len(b.Config.Patches) == 0 {
		return object
	}
	result, err := ApplyPatches(b.Config, object.GetName(), object)
	if b.onPatch != nil {
		b.onPatch(kindOf(object), object.GetName(), err)
	}
	return result
}

func kindOf(object kube.Object) string { return reflect.TypeOf(object).Elem().Name() }

// selects reports whether a patch targets an object. A patch with no name does not target agents or estimators.
func selects(target config.PatchTarget, kind, name string) bool {
	return target.Kind == kind && (target.Name == name || target.Name == "" && !slices.Contains(config.MemberComponentNames, config.Name(name)))
}

// ApplyPatches applies those that target an object under the given name. With an error, it returns the object as it was.
func ApplyPatches[T kube.Object](c *config.Config, name string, object T) (T, error) {
	result := object
	for i, patch := range c.Patches {
		if !selects(patch.Target, kindOf(object), name) {
			continue
		}
		next := reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
		err := applyPatch(result, patch.Patch, next)
		if err == nil {
			err = keepEssentials(object, next)
		}
		if err != nil {
			return object, fmt.Errorf("spec.patches[%d] does not fit %s %s: %w", i, kindOf(object), name, err)
		}
		result = next
	}
	return result, nil
}

func applyPatch(object kube.Object, patch []byte, result kube.Object) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if patch[0] == '{' {
		text, err = strategicpatch.StrategicMergePatch(text, patch, object)
	} else {
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err == nil {
			text, err = operations.Apply(text)
		}
	}
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, result)
	return errors.Join(append(unknown, err)...)
}

// keepEssentials refuses a change to what finds an object or guards etcd's data. It also puts a pod's own container first again.
func keepEssentials(before, after kube.Object) error {
	essentials := func(object kube.Object) map[string]any {
		fields := map[string]any{"its name or namespace": cache.MetaObjectToName(object), "its label " + managedByLabel: IsManaged(object)}
		switch typed := object.(type) {
		case *appsv1.Deployment:
			fields["its selector"] = typed.Spec.Selector
		case *appsv1.StatefulSet:
			spec := typed.Spec
			data := slices.DeleteFunc(slices.Clone(spec.Template.Spec.Volumes), func(volume corev1.Volume) bool { return volume.Name != EtcdVolume })
			fields["its selector"], fields["its replicas or their update strategy"] = spec.Selector, []any{spec.Replicas, spec.UpdateStrategy}
			fields["etcd's storage"] = []any{spec.VolumeClaimTemplates, spec.PersistentVolumeClaimRetentionPolicy, data}
		}
		return fields
	}
	was, now := essentials(before), essentials(after)
	for _, what := range slices.Sorted(maps.Keys(was)) {
		if !equality.Semantic.DeepEqual(was[what], now[what]) {
			return fmt.Errorf("it changes %s", what)
		}
	}
	if pod := templateOf(after); pod != nil {
		own, containers := templateOf(before).Spec.Containers[0].Name, pod.Spec.Containers
		i := slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == own })
		if i < 0 {
			return fmt.Errorf("it removes the container %s", own)
		}
		pod.Spec.Containers = slices.Concat(containers[i:i+1], containers[:i], containers[i+1:])
	}
	return nil
}

// templateOf is nil for an object that has no pods.
func templateOf(object kube.Object) *corev1.PodTemplateSpec {
	switch typed := object.(type) {
	case *appsv1.Deployment:
		return &typed.Spec.Template
	case *appsv1.StatefulSet:
		return &typed.Spec.Template
	case *batchv1.Job:
		return &typed.Spec.Template
	}
	return nil
}

// CheckPatches fails for a patch that does not fit its objects, or that has none. An agent's and an estimator's are tried at each join.
func (b Builder) CheckPatches() (failure error) {
	used := map[int]bool{}
	var known []string
	b.onPatch = func(kind, name string, err error) {
		failure, known = cmp.Or(failure, err), append(known, kind+" "+name)
		for i, patch := range b.Config.Patches {
			used[i] = used[i] || selects(patch.Target, kind, name)
		}
	}
	b.HostObjects()
	b.DNSProbeJob()
	for _, name := range config.MemberComponentNames {
		b.onPatch("Deployment", string(name), nil)
	}
	for i, patch := range b.Config.Patches {
		if failure == nil && !used[i] {
			others := slices.DeleteFunc(known, func(object string) bool { return !strings.HasPrefix(object, patch.Target.Kind+" ") })
			return fmt.Errorf("spec.patches[%d] matches nothing: the install has no %s, but %s", i,
				patch.Target, cmp.Or(strings.Join(slices.Compact(others), ", "), "none of that kind"))
		}
	}
	return failure
}
