// Package cri is the route that talks to a node's container runtime. It pulls through the CRI, so the
// node's mirrors and settings apply, and reads the bytes from containerd's content store on the same socket.
package cri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	snapshotsapi "github.com/containerd/containerd/api/services/snapshots/v1"
	"github.com/containerd/containerd/v2/core/content"
	contentproxy "github.com/containerd/containerd/v2/core/content/proxy"
	"github.com/containerd/containerd/v2/core/snapshots"
	snapshotsproxy "github.com/containerd/containerd/v2/core/snapshots/proxy"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/errdefs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// connectTimeout bounds the wait for a runtime's first answer.
const connectTimeout = 30 * time.Second

// Runtime is a connection to one node's container runtime.
type Runtime struct {
	// Name is the runtime's own, such as containerd or cri-o.
	Name string

	conn        *grpc.ClientConn
	dialer      *dialer
	closeTunnel context.CancelFunc
	images      runtimeapi.ImageServiceClient
	// store is nil unless the runtime is containerd.
	store *store
}

// store is what containerd serves beside the CRI.
type store struct {
	conn        *grpc.ClientConn
	content     content.Store
	snapshots   snapshots.Snapshotter
	snapshotter string
}

// Connect reaches a runtime through a tunnel. The caller must Close it.
func Connect(ctx context.Context, tunnel Tunnel) (*Runtime, error) {
	lifetime, closeTunnel := context.WithCancel(context.WithoutCancel(ctx))
	r := &Runtime{dialer: &dialer{tunnel: tunnel, lifetime: lifetime}, closeTunnel: closeTunnel}
	var err error
	r.conn, err = grpc.NewClient("passthrough:///runtime",
		grpc.WithContextDialer(r.dialer.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 300 * time.Millisecond, Multiplier: 1.6, MaxDelay: 3 * time.Second},
			MinConnectTimeout: connectTimeout,
		}),
	)
	if err != nil {
		closeTunnel()
		return nil, err
	}
	r.images = runtimeapi.NewImageServiceClient(r.conn)
	if err := r.identify(ctx); err != nil {
		err = pullerror.Mark(pullerror.NoAccess, r.explain(err))
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close ends the connection and its tunnel.
func (r *Runtime) Close() {
	_ = r.conn.Close()
	r.closeTunnel()
	r.dialer.running.Wait()
}

func (r *Runtime) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	version, err := runtimeapi.NewRuntimeServiceClient(r.conn).Version(ctx, &runtimeapi.VersionRequest{})
	if err != nil {
		return err
	}
	r.Name = version.GetRuntimeName()
	if r.Name != "containerd" {
		return nil
	}
	filesystems, err := r.images.ImageFsInfo(ctx, &runtimeapi.ImageFsInfoRequest{})
	if err != nil {
		return err
	}
	snapshotter := snapshotterOf(filesystems.GetImageFilesystems())
	r.store = &store{
		conn:        r.conn,
		content:     contentproxy.NewContentStore(r.conn),
		snapshots:   snapshotsproxy.NewSnapshotter(snapshotsapi.NewSnapshotsClient(r.conn), snapshotter),
		snapshotter: snapshotter,
	}
	return nil
}

// snapshotterOf finds the CRI's snapshotter, which it names only in the path of its first image filesystem.
// Any further ones belong to runtime classes.
func snapshotterOf(filesystems []*runtimeapi.FilesystemUsage) string {
	var name string
	if len(filesystems) > 0 {
		_, name, _ = strings.Cut(filesystems[0].GetFsId().GetMountpoint(), "io.containerd.snapshotter.v1.")
	}
	return cmp.Or(name, "overlayfs")
}

// Pods lists the pods that the runtime is running, which tells whose node it is.
func (r *Runtime) Pods(ctx context.Context) ([]*runtimeapi.PodSandboxMetadata, error) {
	ready := &runtimeapi.PodSandboxFilter{State: &runtimeapi.PodSandboxStateValue{State: runtimeapi.PodSandboxState_SANDBOX_READY}}
	list, err := runtimeapi.NewRuntimeServiceClient(r.conn).ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: ready})
	var pods []*runtimeapi.PodSandboxMetadata
	for _, sandbox := range list.GetItems() {
		pods = append(pods, sandbox.GetMetadata())
	}
	return pods, r.explain(err)
}

func (r *Runtime) has(ctx context.Context, ref string) (bool, error) {
	found, err := r.images.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: ref}})
	return found.GetImage() != nil, r.explain(err)
}

// absent shows the images that the node has as cached, and returns the others.
func (r *Runtime) absent(ctx context.Context, images []*progress.Image) ([]*progress.Image, error) {
	var absent []*progress.Image
	for _, image := range images {
		switch present, err := r.has(ctx, image.Ref); {
		case err != nil:
			return nil, failure.At(image, err)
		case present:
			image.Set(event.PullCached, "")
		default:
			absent = append(absent, image)
		}
	}
	return absent, nil
}

// explain replaces gRPC's error for a broken connection with the tunnel's.
func (r *Runtime) explain(err error) error {
	unavailable := status.Code(err) == codes.Unavailable || errdefs.IsUnavailable(err) || errors.Is(err, io.EOF)
	if !unavailable || r.conn.GetState() == connectivity.Ready {
		return err
	}
	return pullerror.Mark(pullerror.NoAccess, fmt.Errorf("no connection to the container runtime: %w", cmp.Or(r.dialer.lastError(), err)))
}

// inKubernetes scopes calls to the containerd namespace that the CRI uses.
func inKubernetes(ctx context.Context) context.Context {
	return namespaces.WithNamespace(ctx, "k8s.io")
}
