// Package etcdapi talks to an install's etcd through the host's API: its keys, its members and their health.
// It uses etcd's gRPC API directly, since etcd's own client cannot be told which member a port-forward leads to.
package etcdapi

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/transport"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	// maxAnswer bounds the memory that one page of keys takes.
	maxAnswer = 16 << 20
	// requestTimeout allows for a page of that size on a slow link.
	requestTimeout = 2 * time.Minute
)

// Client is one connection, which is made at the first request and again after a failure.
type Client struct {
	conn *grpc.ClientConn
}

// Connect leads to any ready member of a local etcd.
func Connect(host *kube.Cluster, m manifests.Builder) (*Client, error) {
	return connectLocal(m, host.PodDialer(m.Config.Namespace(), m.PodsOf(config.NameEtcd), manifests.EtcdClientPort))
}

// ConnectMember leads to one member of a local etcd, ready or not.
func ConnectMember(host *kube.Cluster, m manifests.Builder, member int) (*Client, error) {
	return connectLocal(m, func(ctx context.Context, _, _ string) (net.Conn, error) {
		return host.DialPod(ctx, m.Config.Namespace(), m.EtcdMember(member), manifests.EtcdClientPort)
	})
}

func connectLocal(m manifests.Builder, dial kube.Dialer) (*Client, error) {
	return connect(dial, m.EtcdServer(), m.Keys.Bundle(pki.EtcdCA), m.Keys[manifests.EtcdClient])
}

// ConnectExternal leads to the first endpoint of an external etcd that answers, through a pod of manifests.EtcdRelayJob.
func ConnectExternal(ctx context.Context, host *kube.Cluster, m manifests.Builder, relayPod string) (client *Client, err error) {
	for i, endpoint := range m.ExternalEtcdURLs() {
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
			return host.DialPod(ctx, m.Config.Namespace(), relayPod, manifests.FirstRelayPort+int32(i))
		}
		if client, err = connect(dial, endpoint, m.Keys[pki.ExternalEtcdCA].Cert, m.Keys[pki.ExternalEtcdClient]); err != nil {
			return nil, err
		}
		if _, _, err = client.Get(ctx, m.EtcdPrefix()); err == nil {
			return client, nil
		}
		client.Close()
	}
	return nil, err
}

func connect(dial kube.Dialer, server *url.URL, trusted []byte, identity pki.Pair) (*Client, error) {
	security := insecure.NewCredentials()
	if server.Scheme == "https" {
		settings, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
			ServerName: server.Hostname(), CAData: trusted, CertData: identity.Cert, KeyData: identity.Key,
		}})
		if err != nil {
			return nil, err
		}
		settings.MinVersion = tls.VersionTLS12
		security = credentials.NewTLS(settings)
	}
	conn, err := grpc.NewClient("passthrough:///etcd",
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return dial(ctx, "tcp", address) }),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second},
			MinConnectTimeout: kube.RequestTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)),
		grpc.WithUnaryInterceptor(withRetries),
	)
	return &Client{conn}, err
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }

func (c *Client) kv() pb.KVClient { return pb.NewKVClient(c.conn) }

// withRetries outlasts an election, and a member that looks ready on a dead node. Every request is safe to repeat.
func withRetries(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, send grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := retry.Do(ctx, 150*time.Millisecond, time.Second, func(attempt int) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		err := send(ctx, method, request, reply, conn, options...)
		return attempt < 5 && status.Code(err) == codes.Unavailable, err
	})
	if answer, isAnswer := status.FromError(err); err != nil && isAnswer {
		return requestError{answer}
	}
	return err
}

// requestError is a failed request, without gRPC's own words.
type requestError struct{ *status.Status }

var transportWords = strings.NewReplacer("connection error: desc = ", "", "transport: ", "",
	"Error while dialing: ", "", "dial port-forward: ", "", "etcdserver: ", "", `"`, "")

func (e requestError) Error() string { return fault.PlainWords(transportWords.Replace(e.Message())) }

func hasCode(err error, code codes.Code) bool {
	failed, ok := errors.AsType[requestError](err)
	return ok && failed.Code() == code
}
