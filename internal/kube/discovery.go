package kube

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
)

// OpenShiftSecurityGroup is served by clusters that give each pod its user and group.
const OpenShiftSecurityGroup = "security.openshift.io"

// Serves reports whether the cluster has an API group.
func (c *Cluster) Serves(ctx context.Context, group string) (bool, error) {
	err := c.Discovery().RESTClient().Get().AbsPath("/apis", group).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// DiscoveryUntil returns a discovery client whose requests end with ctx. Its methods take no context themselves.
func (c *Cluster) DiscoveryUntil(ctx context.Context) *discovery.DiscoveryClient {
	bounded := roundTripper(func(request *http.Request) (*http.Response, error) {
		return c.HTTP.Transport.RoundTrip(request.WithContext(ctx))
	})
	client, _ := discovery.NewDiscoveryClientForConfigAndClient(c.REST, &http.Client{Transport: bounded}) // New has made one from this config
	return client
}
