package cri

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// criOnly is a runtime with no content API.
type criOnly struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	runtimeapi.UnimplementedImageServiceServer
}

func (criOnly) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "cri-o"}, nil
}

func (criOnly) ImageStatus(context.Context, *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse, error) {
	return &runtimeapi.ImageStatusResponse{}, nil
}

func (criOnly) PullImage(context.Context, *runtimeapi.PullImageRequest) (*runtimeapi.PullImageResponse, error) {
	return &runtimeapi.PullImageResponse{}, nil
}

func TestRuntimeWithoutContentAPIShowsStatesAndNoBytes(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.Listen("unix", "cri.sock")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, criOnly{})
	runtimeapi.RegisterImageServiceServer(server, criOnly{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	runtime, err := Connect(t.Context(), Socket("cri.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.Close()
	var states []event.PullState
	node := progress.NewNode("n", func(body event.Body) {
		pull := body.(event.Pull)
		if states = append(states, pull.State); pull.Total != 0 || pull.Bytes != 0 {
			t.Errorf("made up bytes: %+v", pull)
		}
	})
	node.Add("r.example/a:v1", config.RouteCRI, event.PullQueued)
	if err := runtime.PullAll(t.Context(), node.Pending(), PullOptions{Keyring: new(credentials.Keyring)}); err != nil {
		t.Fatal(err)
	}
	if want := []event.PullState{event.PullQueued, event.PullDownloading, event.PullDone}; !slices.Equal(states, want) {
		t.Errorf("got %v, want %v", states, want)
	}
}

func TestBrokenTunnelGivesItsOwnError(t *testing.T) {
	_, err := Connect(t.Context(), func(_ context.Context, _ io.Reader, _, stderr io.Writer) error {
		_, _ = io.WriteString(stderr, "nc: bad address 'local:/run/cri.sock'")
		return errors.New("exit code 1")
	})
	if err == nil || pullerror.Of(err) != pullerror.NoAccess || !strings.Contains(err.Error(), "bad address") {
		t.Errorf("got %v", err)
	}
}

func TestSnapshotterIsThatOfTheFirstFilesystem(t *testing.T) {
	const root = "/var/lib/containerd/io.containerd.snapshotter.v1."
	for want, mountpoints := range map[string][]string{
		"zfs":       {root + "zfs", root + "devmapper"},
		"overlayfs": {"/var/lib/a-proxy-snapshotter", root + "devmapper"},
	} {
		var filesystems []*runtimeapi.FilesystemUsage
		for _, mountpoint := range mountpoints {
			filesystems = append(filesystems, &runtimeapi.FilesystemUsage{FsId: &runtimeapi.FilesystemIdentifier{Mountpoint: mountpoint}})
		}
		if got := snapshotterOf(filesystems); got != want {
			t.Errorf("%v: got %s, want %s", mountpoints, got, want)
		}
	}
}

func TestIdentityTokenIsNotHiddenByAName(t *testing.T) {
	if auth := authOf(authn.AuthConfig{Username: "00000000-0000-0000-0000-000000000000", IdentityToken: "t"}); auth.Username != "" || auth.IdentityToken != "t" {
		t.Errorf("a token became %v", auth)
	}
	if auth := authOf(authn.AuthConfig{Username: "u", Password: "p"}); auth.Username != "u" || auth.Password != "p" {
		t.Errorf("a password became %v", auth)
	}
}
