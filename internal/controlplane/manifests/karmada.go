package manifests

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	embedded "github.com/karmada-install/karmada-install/assets/manifests"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file holds the objects that live inside the Karmada API server.

// ChecksumAnnotation lets a rerun see that a CRD is current without sending its large schema again.
const ChecksumAnnotation = "install.karmada.io/checksum"

// CRD is a release's definition as it is applied. One that serves several versions converts through the webhook.
func (b Builder) CRD(released *apiextensionsv1.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, error) {
	definition := *released
	definition.ObjectMeta = *released.ObjectMeta.DeepCopy()
	if len(definition.Spec.Versions) > 1 {
		definition.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: b.webhookURL("convert"), CABundle: b.Keys.Bundle(pki.CA)},
				ConversionReviewVersions: []string{"v1"},
			},
		}
	}
	spec, err := json.Marshal(definition.Spec)
	if err != nil {
		return nil, err
	}
	metav1.SetMetaDataAnnotation(&definition.ObjectMeta, ChecksumAnnotation, fmt.Sprintf("%.16x", sha256.Sum256(spec)))
	return &definition, nil
}

// Access lists the roles and bindings, and the cluster-info that pull-mode members start from.
func (b Builder) Access() ([]kube.Object, error) {
	objects, err := decodeRBAC(embedded.KarmadaRBAC)
	return append(objects, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"},
		Data: map[string]string{"kubeconfig": string(mustWrite(clientcmdapi.Config{
			Clusters: map[string]*clientcmdapi.Cluster{"": {Server: b.Endpoint(), CertificateAuthorityData: b.Keys.Bundle(pki.CA)}},
		}))},
	}), err
}

func decodeRBAC(text string) (objects []kube.Object, err error) {
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		object := decoded.(kube.Object)
		labels := map[string]string{bootstrapLabel: "rbac-defaults"}
		maps.Copy(labels, object.GetLabels())
		object.SetLabels(labels)
		objects = append(objects, object)
	}
}

// APIServices register the API groups that a component serves; most serve none.
func (b Builder) APIServices(name config.Name) []kube.Object {
	var services []kube.Object
	for _, served := range components[name].apis {
		services = append(services, &apiregistrationv1.APIService{
			TypeMeta:   metav1.TypeMeta{APIVersion: apiregistrationv1.SchemeGroupVersion.String(), Kind: "APIService"},
			ObjectMeta: metav1.ObjectMeta{Name: served.version + "." + served.group, Labels: selector(name)},
			Spec: apiregistrationv1.APIServiceSpec{
				Group: served.group, Version: served.version,
				GroupPriorityMinimum: 2000, VersionPriority: served.versionPriority,
				Service:  &apiregistrationv1.ServiceReference{Namespace: b.Config.Namespace(), Name: string(name), Port: new(components[name].servicePort)},
				CABundle: b.Keys.Bundle(pki.CA),
			},
		})
	}
	return services
}

// BackendService points an APIService inside Karmada to the component's Service on the host.
func (b Builder) BackendService(name config.Name) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Config.Namespace(), Name: string(name), Labels: selector(name)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: ServiceHost(name, b.Config.Namespace())},
	}
}
