//go:build linux

package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	dnsReadyPort      = 8181
	proxyHealthPort   = 10256
	controlPlaneLabel = `{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`
)

func (l *Lab) awaitReady(ctx context.Context) error {
	if l.Kind {
		if err := l.awaitEngine(ctx); err != nil {
			return err
		}
	}
	for _, cluster := range l.Clusters() {
		client, err := l.coreClient(cluster.Name)
		if err != nil {
			return err
		}
		if err := await(ctx, func() error { return canAdmitPods(ctx, client) }); err != nil {
			return fmt.Errorf("%s: %w", cluster.Name, err)
		}
		if len(cluster.Nodes) == 0 {
			continue
		}
		for _, node := range cluster.Nodes {
			if err := await(ctx, func() error { return l.nodeReady(ctx, client, node) }); err != nil {
				return fmt.Errorf("%s: %w", node.Name, err)
			}
		}
		if err := await(ctx, func() error { return l.probe(ctx, cluster.IP, dnsReadyPort, "/ready") }); err != nil {
			return fmt.Errorf("DNS of %s: %w", cluster.Name, err)
		}
		// As on kubeadm and kind, the first node is the control plane's.
		_, err = client.Nodes().Patch(ctx, cluster.Nodes[0].Name, types.MergePatchType, []byte(controlPlaneLabel), metav1.PatchOptions{})
		if err != nil {
			return err
		}
	}
	return await(ctx, func() error { return l.request(ctx, http.MethodGet, "http://"+controlAddress) })
}

func (l *Lab) coreClient(cluster string) (*coreclient.CoreV1Client, error) {
	config, err := l.RESTConfig(l.Kubeconfig(cluster))
	if err != nil {
		return nil, err
	}
	return coreclient.NewForConfig(config)
}

// awaitAPI returns once a cluster's API server calls itself ready.
func (l *Lab) awaitAPI(ctx context.Context, cluster string) error {
	client, err := l.coreClient(cluster)
	if err != nil {
		return err
	}
	return await(ctx, func() error { return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
}

func canAdmitPods(ctx context.Context, client *coreclient.CoreV1Client) error {
	if _, err := client.ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}
	_, err := client.ConfigMaps("default").Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
	return err
}

func (l *Lab) nodeReady(ctx context.Context, client *coreclient.CoreV1Client, node Node) error {
	object, err := client.Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	ready := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	if !ready || len(object.Spec.Taints) > 0 {
		return fmt.Errorf("ready is %t, taints are %v", ready, object.Spec.Taints)
	}
	return l.probe(ctx, node.IP, proxyHealthPort, "/healthz")
}

func (l *Lab) probe(ctx context.Context, ip netip.Addr, port uint16, path string) error {
	return l.request(ctx, http.MethodGet, "http://"+netip.AddrPortFrom(ip, port).String()+path)
}

// request is a plain-HTTP call inside the lab that must be answered with 200.
func (l *Lab) request(ctx context.Context, method, url string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DialContext: l.Dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(body)))
	}
	return nil
}

// logTails gives the last lines of each of the lab's own logs.
func (l *Lab) logTails(lines int) string {
	var tails strings.Builder
	logs, _ := filepath.Glob(l.logFile("*"))
	for _, path := range logs {
		if data, _ := os.ReadFile(path); len(data) > 0 {
			all := slices.Collect(strings.Lines(string(data)))
			fmt.Fprintf(&tails, "--- %s\n%s", filepath.Base(path), strings.Join(all[max(0, len(all)-lines):], ""))
		}
	}
	return tails.String()
}
