package discover

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Every tool names a Deployment by a prefix and the component.
const usualPrefix, aggregatedSuffix = "karmada", "-aggregated-apiserver"

// Objects are those of another tool's Karmada. An adoption stores them, to read the old etcd and to go back.
type Objects struct {
	Owner       Owner                              `json:"owner"`
	Prefix      string                             `json:"prefix"`
	Deployments map[config.Name]*appsv1.Deployment `json:"deployments"`
	// Etcd is nil for an external one.
	Etcd     *appsv1.StatefulSet             `json:"etcd,omitempty"`
	Services []*corev1.Service               `json:"services"`
	Budgets  []*policyv1.PodDisruptionBudget `json:"budgets,omitempty"`
	// Secrets are those that the arguments of the pods name a file in.
	Secrets map[string]*corev1.Secret `json:"secrets"`
}

// listIn returns only the Deployments of each.
func listIn(ctx context.Context, host *kube.Cluster, namespace string) (all []Objects, err error) {
	list, err := host.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	byName := map[string]*appsv1.Deployment{}
	for i, deployment := range list.Items {
		if !manifests.IsManaged(&deployment) {
			byName[deployment.Name] = &list.Items[i]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		prefix, isAggregated := strings.CutSuffix(name, aggregatedSuffix)
		if !isAggregated || byName[prefix+"-apiserver"] == nil {
			continue
		}
		o := Objects{Owner: ownerOf(byName[prefix+"-apiserver"]), Prefix: prefix, Deployments: map[config.Name]*appsv1.Deployment{}}
		for _, component := range config.ComponentNames {
			deployment := byName[prefix+"-"+strings.TrimPrefix(string(component), usualPrefix+"-")]
			if prefix == usualPrefix { // karmadactl's kube-controller-manager has no prefix
				deployment = cmp.Or(deployment, byName[string(component)])
			}
			if deployment != nil && component != config.NameEtcd {
				o.Deployments[component] = deployment
			}
		}
		all = append(all, o)
	}
	return all, nil
}

// readRest adds what belongs to the Deployments.
func (o *Objects) readRest(ctx context.Context, host *kube.Cluster) error {
	namespace := o.Deployments[config.NameAPIServer].Namespace
	server, _ := o.workload(config.NameAPIServer)
	servers := server.flag("etcd-servers")
	for _, name := range []string{o.Prefix + "-etcd", string(config.NameEtcd)} {
		if !strings.Contains(servers, "//"+name+"-client."+namespace+".svc") && !strings.Contains(servers, "//"+name+"-0."+name+"."+namespace+".svc") {
			continue
		}
		set, err := host.AppsV1().StatefulSets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			o.Etcd = set
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	names, secrets := sets.New[string](), sets.New[string]()
	for _, component := range config.ComponentNames {
		if w, found := o.workload(component); found {
			names.Insert(w.name)
			for _, arg := range w.args() {
				secret, _ := w.locate(arg.Value)
				secrets.Insert(secret)
			}
			for _, mount := range w.container().VolumeMounts {
				if secret, _ := w.locate(mount.MountPath); isToolsMount(mount) {
					secrets.Insert(secret)
				}
			}
		}
	}
	services, err := host.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i, service := range services.Items {
		if names.Has(strings.TrimSuffix(service.Name, "-client")) {
			o.Services = append(o.Services, &services.Items[i])
		}
	}
	budgets, err := host.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	for i, budget := range budgets.Items {
		if names.Has(budget.Name) {
			o.Budgets = append(o.Budgets, &budgets.Items[i])
		}
	}
	return o.AddSecrets(ctx, host, sets.List(secrets.Delete(""))...)
}

// AddSecrets reads those of the given names that exist, and that karmada-install has not made.
func (o *Objects) AddSecrets(ctx context.Context, host *kube.Cluster, names ...string) error {
	found := map[string]*corev1.Secret{}
	maps.Copy(found, o.Secrets)
	var mu sync.Mutex
	o.Secrets = found
	return kube.Parallel(ctx, names, func(ctx context.Context, name string) error {
		secret, err := host.CoreV1().Secrets(o.Deployments[config.NameAPIServer].Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && manifests.IsManaged(secret) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		found[name] = secret
		return err
	})
}

// workload is a Deployment or etcd's StatefulSet.
type workload struct {
	name     string
	replicas int32
	selector *metav1.LabelSelector
	pod      corev1.PodTemplateSpec
}

func (o Objects) workload(name config.Name) (_ workload, found bool) {
	if set := o.Etcd; name == config.NameEtcd && set != nil {
		return workload{set.Name, *set.Spec.Replicas, set.Spec.Selector, set.Spec.Template}, true
	}
	if d := o.Deployments[name]; d != nil {
		return workload{d.Name, *d.Spec.Replicas, d.Spec.Selector, d.Spec.Template}, true
	}
	return workload{}, false
}

// container is empty for a workload that was not found.
func (w workload) container() corev1.Container {
	if len(w.pod.Spec.Containers) == 0 {
		return corev1.Container{}
	}
	return w.pod.Spec.Containers[0]
}

// mountOf returns the innermost one that holds a path.
func (w workload) mountOf(file string) (holder corev1.VolumeMount) {
	for _, mount := range w.container().VolumeMounts {
		if strings.HasPrefix(file+"/", path.Clean(mount.MountPath)+"/") && len(mount.MountPath) > len(holder.MountPath) {
			holder = mount
		}
	}
	return holder
}

// locate returns the Secret and the key that a path in the container leads to. Both are empty for any other volume.
func (w workload) locate(file string) (secret, key string) {
	mount := w.mountOf(file)
	key = strings.TrimPrefix(path.Join(mount.SubPath, strings.TrimPrefix(file, path.Clean(mount.MountPath))), "/")
	for _, volume := range w.pod.Spec.Volumes {
		if volume.Name != mount.Name || volume.Secret == nil {
			continue
		}
		if i := slices.IndexFunc(volume.Secret.Items, func(item corev1.KeyToPath) bool { return item.Path == key }); i >= 0 {
			key = volume.Secret.Items[i].Key
		}
		return volume.Secret.SecretName, key
	}
	return "", ""
}

// file returns what a component reads at a path, or nil.
func (o Objects) file(component config.Name, file string) []byte {
	w, _ := o.workload(component)
	if secret, key := w.locate(file); o.Secrets[secret] != nil {
		return o.Secrets[secret].Data[key]
	}
	return nil
}

// fileOf is file for the path in a flag.
func (o Objects) fileOf(component config.Name, flag string) []byte {
	w, _ := o.workload(component)
	return o.file(component, w.flag(flag))
}
