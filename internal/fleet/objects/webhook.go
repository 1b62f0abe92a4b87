package objects

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	"github.com/karmada-io/karmada/pkg/resourceinterpreter/customized/webhook/request"
	matching "github.com/karmada-io/karmada/pkg/util/interpreter"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

const maxWebhookAnswer = 8 << 20

// webhooks calls interpreter webhooks with Karmada's own messages. Karmada's client cannot be given
// a dialer, and a webhook inside the host is reached only through a port-forward.
type webhooks struct {
	plane *karmada.ControlPlane
	hooks []configv1alpha1.ResourceInterpreterWebhook
}

func newWebhooks(plane *karmada.ControlPlane, configurations []configv1alpha1.ResourceInterpreterWebhookConfiguration) *webhooks {
	w := &webhooks{plane: plane}
	for _, configuration := range configurations {
		for _, hook := range configuration.Webhooks {
			hook.Name = configuration.Name + "/" + hook.Name
			w.hooks = append(w.hooks, hook)
		}
	}
	slices.SortStableFunc(w.hooks, func(a, b configv1alpha1.ResourceInterpreterWebhook) int { return cmp.Compare(a.Name, b.Name) })
	return w
}

// first returns the webhook that Karmada would ask for a kind's dependencies, or nil.
func (w *webhooks) first(kind schema.GroupVersionKind) *configv1alpha1.ResourceInterpreterWebhook {
	for i, hook := range w.hooks {
		for _, rule := range hook.Rules {
			matcher := matching.Matcher{ObjGVK: kind, Operation: interpretDependency, Rule: rule}
			if matcher.Matches() {
				return &w.hooks[i]
			}
		}
	}
	return nil
}

func (w *webhooks) dependencies(ctx context.Context, hook *configv1alpha1.ResourceInterpreterWebhook,
	object *unstructured.Unstructured) ([]configv1alpha1.DependentObjectReference, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(ptr.Deref(hook.TimeoutSeconds, 10))*time.Second)
	defer cancel()
	uid, payload, err := request.CreateResourceInterpreterContext(hook.InterpreterContextVersions, &request.Attributes{Operation: interpretDependency, Object: object})
	if err != nil {
		return nil, fmt.Errorf("webhook %s: %w", hook.Name, err)
	}
	payload.GetObjectKind().SetGroupVersionKind(schema.GroupVersion(configv1alpha1.GroupVersion).WithKind("ResourceInterpreterContext"))
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	answer, err := w.post(ctx, hook, body)
	if err != nil {
		failure := fault.New("webhook %s: %v", hook.Name, err)
		if w.plane.Host == nil {
			return nil, failure.Hintf("If the webhook runs inside the host cluster, pass the host's kubeconfig instead of Karmada's.")
		}
		return nil, failure.Hintf("Check that the webhook is running, and its address and caBundle.")
	}
	response, err := request.VerifyResourceInterpreterContext(uid, interpretDependency, answer)
	if err != nil {
		return nil, fmt.Errorf("webhook %s: %w", hook.Name, err)
	}
	if !response.Successful {
		return nil, fmt.Errorf("webhook %s answered %d: %q", hook.Name, response.Status.Code, response.Status.Message)
	}
	return response.Dependencies, nil
}

func (w *webhooks) post(ctx context.Context, hook *configv1alpha1.ResourceInterpreterWebhook, body []byte) (*configv1alpha1.ResourceInterpreterContext, error) {
	address, serverName, err := w.locate(ctx, hook)
	if err != nil {
		return nil, err
	}
	tlsConfig := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12}
	if bundle := hook.ClientConfig.CABundle; len(bundle) > 0 {
		tlsConfig.RootCAs = x509.NewCertPool()
		if !tlsConfig.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, errors.New("its caBundle holds no certificate")
		}
	}
	transport := &http.Transport{TLSClientConfig: tlsConfig, DialContext: dialerThrough(w.plane.Host), DisableKeepAlives: true}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(post) // this follows no redirect, since the object may be a Secret
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s did not answer in time", post.URL.Host)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", post.URL.Host, response.Status)
	}
	answer := &configv1alpha1.ResourceInterpreterContext{}
	return answer, json.NewDecoder(io.LimitReader(response.Body, maxWebhookAnswer)).Decode(answer)
}

// locate resolves a webhook's Service as Karmada does: in the control plane first, and else by DNS.
func (w *webhooks) locate(ctx context.Context, hook *configv1alpha1.ResourceInterpreterWebhook) (address, serverName string, err error) {
	reference := hook.ClientConfig.Service
	if reference == nil {
		return ptr.Deref(hook.ClientConfig.URL, ""), "", nil
	}
	serverName = reference.Name + "." + reference.Namespace + ".svc"
	host := serverName
	service, err := w.plane.API.CoreV1().Services(reference.Namespace).Get(ctx, reference.Name, metav1.GetOptions{})
	if err == nil {
		host = cmp.Or(service.Spec.ExternalName, service.Spec.ClusterIP)
	} else if !apierrors.IsNotFound(err) {
		return "", "", err
	}
	port := strconv.Itoa(int(ptr.Deref(reference.Port, 443)))
	located := url.URL{Scheme: "https", Host: net.JoinHostPort(host, port), Path: ptr.Deref(reference.Path, "")}
	return located.String(), serverName, nil
}
