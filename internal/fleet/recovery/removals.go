package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/karmada-io/karmada/pkg/util/names"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// finishRemovals ends the deletions and evictions that the backup caught half done. They may wait for a finalizer, a timer
// or a member's status, and would then delete Works after the hold. It names one of the objects, or returns "" if there is none.
func (s *snapshot) finishRemovals(ctx context.Context) (string, error) {
	templates, err := s.readTemplates(ctx)
	if err != nil {
		return "", err
	}
	removals := map[objects.Ref]func(context.Context) error{}
	end := func(ref objects.Ref) {
		removals[ref] = func(ctx context.Context) error {
			if _, exists := templates[ref]; exists && !templates.isDeleting(ref) {
				return s.unbind(ctx, ref)
			}
			_, err := s.hide(ctx, ref)
			return err
		}
	}
	for ref, bindings := range s.bindings {
		for _, b := range bindings {
			uid := templates[ref].uid
			if uid == "" || templates.isDeleting(ref) || cmp.Or(b.template, uid) != uid {
				end(ref)
			} else if b.evicting {
				removals[ref] = func(ctx context.Context) error { return s.patchBinding(ctx, b, noEvictions) }
			}
		}
	}
	for _, works := range s.works {
		for ref, w := range works {
			ownsWork := ref.GroupKind == objects.NamespaceKind && !w.bound
			if w.bound && len(s.bindings[ref]) == 0 || ownsWork && (templates[ref].uid == "" || templates.isDeleting(ref)) {
				end(ref)
			}
		}
	}
	for _, record := range s.clusters {
		space := objects.Ref{GroupKind: objects.NamespaceKind, Name: names.GenerateExecutionSpaceName(record.Name)}
		if works := slices.Collect(maps.Values(s.works[record.Name])); len(works) > 0 && (record.DeletionTimestamp != nil || templates[space].deleting) {
			removals[space] = func(ctx context.Context) error {
				return kube.Parallel(ctx, works, func(ctx context.Context, w *work) error { return deleteNow(ctx, s.worksOf(w.member), w.name) })
			}
		}
	}
	refs := slices.SortedFunc(maps.Keys(removals), objects.Ref.Compare)
	if len(refs) == 0 {
		return "", nil
	}
	err = kube.Parallel(ctx, refs, func(ctx context.Context, ref objects.Ref) error { return removals[ref](ctx) })
	return fmt.Sprintf("Karmada is still removing %s", refs[0]), err
}

var noEvictions = []byte(`{"spec":{"gracefulEvictionTasks":null}}`)

func (s *snapshot) patchBinding(ctx context.Context, b *binding, patch []byte) error {
	client := objects.ResourceBindings.In(s.karmada.Dynamic, b.name.Namespace)
	if _, err := client.Patch(ctx, b.name.Name, types.MergePatchType, patch, objects.PatchOptions); objects.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot change the binding of %s: %w", b.Ref, err)
	}
	return nil
}

type templateState struct {
	uid      types.UID
	deleting bool
}

type templateStates map[objects.Ref]templateState

// isDeleting also reports the deletion of an object's Namespace.
func (t templateStates) isDeleting(ref objects.Ref) bool {
	return t[ref].deleting || t[objects.Ref{GroupKind: objects.NamespaceKind, Name: ref.Namespace}].deleting
}

// readTemplates lists the Namespaces, and the objects of every kind that has a binding.
func (s *snapshot) readTemplates(ctx context.Context) (templateStates, error) {
	kinds := sets.New(objects.NamespaceKind)
	for ref := range s.bindings {
		kinds.Insert(ref.GroupKind)
	}
	templates := templateStates{}
	for kind := range kinds {
		mapping, err := s.karmada.Mapping(kind, "")
		if mapping != nil {
			err = s.karmada.EachMetadata(ctx, mapping.Resource, "", func(template *metav1.PartialObjectMetadata) {
				ref := objects.Ref{GroupKind: kind, Namespace: template.Namespace, Name: template.Name}
				templates[ref] = templateState{template.UID, template.DeletionTimestamp != nil}
			})
		}
		if err != nil {
			return nil, fmt.Errorf("cannot list the objects of kind %s in the control plane: %w", kind, err)
		}
	}
	return templates, nil
}
