package imagepull

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/cache"
	"github.com/karmada-install/karmada-install/imagepull/internal/kindload"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

type viaKindLoad struct{ container *kind.Node }

func (viaKindLoad) name() config.Route  { return config.RouteKindLoad }
func (viaKindLoad) description() string { return "kind load" }

func (r viaKindLoad) reason() string {
	return "this machine's " + string(r.container.Engine) + " runs the cluster, so each image is downloaded at most once"
}

// The node may have mirrors and credentials that this machine lacks.
func (viaKindLoad) fallsBackOn(err error) bool { return pullerror.Of(err) != pullerror.Platform }

func (r viaKindLoad) pull(ctx context.Context, p *phase, t *target, tracker *progress.Node) error {
	source, err := p.source()
	if err != nil {
		return err
	}
	return kindload.LoadAll(ctx, r.container, tracker.Pending(), source, t.arch(), t.rebuilt)
}

// findRebuilt compares the engine's images with those on its kind nodes, since a developer rebuilds under one tag.
func (p *pullPlan) findRebuilt(ctx context.Context) {
	if !p.allows(config.RouteKindLoad) || p.Settings.Bundle != "" || p.Settings.PullPolicy == corev1.PullAlways {
		return
	}
	var inEngine map[string]string
	for _, t := range p.targets {
		engine, isKind := kind.EngineOf(t.node)
		if !isKind {
			continue
		}
		if inEngine == nil {
			inEngine = engine.ImageIDs(ctx, p.taggedImages())
		}
		if len(inEngine) == 0 {
			return
		}
		container, err := p.finder.Find(ctx, t.node)
		if err != nil {
			continue
		}
		onNode, _ := container.Images(ctx, t.images)
		for _, image := range t.images {
			if id, found := inEngine[image]; found && onNode.Digest(image) != "" && !onNode.Is(image, id) {
				t.rebuilt = append(t.rebuilt, image)
			}
		}
	}
}

// taggedImages lists each image once, except those that are pinned by digest.
func (p *pullPlan) taggedImages() (images []string) {
	for _, t := range p.targets {
		for _, image := range t.images {
			if !strings.Contains(image, "@") && !slices.Contains(images, image) {
				images = append(images, image)
			}
		}
	}
	return images
}

// prepareSource opens the cache on first use, once for all nodes. The caller must call done.
func (p *phase) prepareSource(ctx context.Context) (done func()) {
	var opened *cache.Cache
	p.source = sync.OnceValues(func() (source oci.Source, err error) {
		if p.bundle != nil {
			return p.bundle, nil
		}
		opened, err = cache.Open(ctx, cache.Options{Keyring: p.keyring, Engine: p.engine, OnRetry: warnOfRetries(p.emit)})
		return opened, err
	})
	return func() {
		if opened != nil {
			opened.Close()
		}
	}
}

// perlRelay joins its standard streams to a Unix socket. A kind node has no nc or socat, but Debian always has these Perl modules.
const perlRelay = `use IO::Socket::UNIX; use IO::Select;
my $socket = IO::Socket::UNIX->new(Peer => $ARGV[0]) or die "$ARGV[0]: $!\n";
my $inputs = IO::Select->new(\*STDIN, $socket);
while (1) {
  for my $from ($inputs->can_read) {
    sysread($from, my $data, 65536) or exit;
    my $to = $from == $socket ? \*STDOUT : $socket;
    substr($data, 0, syswrite($to, $data) // exit, "") while length $data;
  }
}`

type viaKindExec struct {
	viaRuntime
	container *kind.Node
}

func (r viaKindExec) description() string {
	return "the CRI, through " + string(r.container.Engine) + " exec"
}
func (viaKindExec) reason() string { return "this machine runs the cluster, so no pod is needed" }

func (r viaKindExec) pull(ctx context.Context, p *phase, t *target, tracker *progress.Node) error {
	return r.pullOverTunnel(ctx, func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
		return r.container.Stream(ctx, stdin, stdout, stderr, "perl", "-e", perlRelay, "/run/containerd/containerd.sock")
	}, p, t, tracker)
}
