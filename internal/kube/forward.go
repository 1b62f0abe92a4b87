package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Dialer opens a connection. It fits rest.Config and http.Transport.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// PodDialer reaches a port of the pods with the given labels through the API server, whatever address is
// asked for. Each dial picks a Ready pod again, so a client still works after a pod is replaced. No local port is opened.
func (c *Cluster) PodDialer(namespace, labels string, port int32) Dialer {
	return c.podDialer(namespace, labels, port, PodReady)
}

// RunningPodDialer is PodDialer for pods that may not be Ready yet.
func (c *Cluster) RunningPodDialer(namespace, labels string, port int32) Dialer {
	return c.podDialer(namespace, labels, port, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
}

func (c *Cluster) podDialer(namespace, labels string, port int32, usable func(*corev1.Pod) bool) Dialer {
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := c.dialAnyPod(ctx, namespace, labels, port, usable)
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: "port-forward", Err: err}
		}
		return conn, nil
	}
}

func (c *Cluster) dialAnyPod(ctx context.Context, namespace, labels string, port int32, usable func(*corev1.Pod) bool) (net.Conn, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels})
	if err != nil {
		return nil, err
	}
	ready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !usable(&pod) })
	if len(ready) == 0 {
		return nil, fmt.Errorf("no pod with %s in namespace %s is ready", labels, namespace)
	}
	// At random, because a pod on a dead node looks Ready for a while.
	return c.DialPod(ctx, namespace, ready[rand.IntN(len(ready))].Name, port)
}

// DialPod opens one connection to a port of a pod, through the API server.
func (c *Cluster) DialPod(ctx context.Context, namespace, pod string, port int32) (net.Conn, error) {
	type outcome struct {
		conn net.Conn
		err  error
	}
	dialled := make(chan outcome)
	go func() { // client-go's dialers take no context
		conn, err := c.forward(namespace, pod, port)
		select {
		case dialled <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case result := <-dialled:
		return result.conn, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Cluster) forward(namespace, pod string, port int32) (net.Conn, error) {
	tunnel, err := c.openTunnel(namespace, pod)
	if err != nil {
		return nil, fmt.Errorf("pod %s: %w", pod, err)
	}
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	errorStream, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}

	// The pipe gives the stream deadlines, which TLS and HTTP/2 rely on.
	local, remote := net.Pipe()
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = remote.Close()
		_ = tunnel.Close()
	}
	go pump(data, remote)
	go pump(remote, data)
	go func() {
		if message, _ := io.ReadAll(errorStream); len(message) > 0 {
			_ = tunnel.Close()
		}
	}()
	return local, nil
}

// openTunnel prefers WebSocket, which passes more proxies, and falls back to SPDY as kubectl does.
func (c *Cluster) openTunnel(namespace, pod string) (httpstream.Connection, error) {
	url := c.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.REST)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.REST)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

// GetFromPod reads a path from a pod's plain HTTP port.
func (c *Cluster) GetFromPod(ctx context.Context, pod *corev1.Pod, port int32, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.DialPod(ctx, pod.Namespace, pod.Name, port)
	}
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("pod %s answered %s", pod.Name, response.Status)
	}
	return io.ReadAll(response.Body)
}
