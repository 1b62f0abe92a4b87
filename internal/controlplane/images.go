package controlplane

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// PullRequest asks for the install's images on the nodes of its host.
func (in *Installation) PullRequest(host *kube.Cluster) imagepull.Request {
	return imagepull.Request{
		Cluster: host, Namespace: in.Config.Namespace(), Pods: in.Manifests().Pods(),
		Settings: in.Config.Images, Shell: in.Config.HelperImage(),
	}
}

// ImagePull is the pull phase of an install alone.
type ImagePull struct{ *Reconciler }

// OpenImagePull reads no key from the user's files, since a pull needs none.
func OpenImagePull(ctx context.Context, command string, request Request) (ImagePull, error) {
	archive, err := readLocalCRDs(ctx, &request.Config)
	if err != nil {
		return ImagePull{}, err
	}
	in, err := Open(ctx, command, request)
	return ImagePull{&Reconciler{Installation: in, files: LocalFiles{crds: archive}}}, err
}

// Plan reads only.
func (p ImagePull) Plan(context.Context) (engine.Plan, error) {
	plan := engine.Plan{Summary: fmt.Sprintf("The images of Karmada %s will be pulled to the nodes of %s.", p.Config.KarmadaVersion, p.Host.Context)}
	plan.Explain("Images", p.Manifests().Images()...)
	return plan, nil
}

// Check refuses a pull that has no route to the nodes.
func (p ImagePull) Check(ctx context.Context, emit event.Sink) error {
	_, err := p.findRoutes(ctx, emit)
	return err
}

// CheckAndShowRoutes is Check for a dry run, which has no pull phase to say how the images are pulled.
func (p ImagePull) CheckAndShowRoutes(ctx context.Context, emit event.Sink) error {
	routes, err := p.findRoutes(ctx, emit)
	for _, route := range routes {
		emit(route)
	}
	return err
}

func (p ImagePull) findRoutes(ctx context.Context, emit event.Sink) ([]event.Notice, error) {
	if err := p.survey.AwaitNodes(ctx, p.Host, p.Config, p.Stored, emit); err != nil {
		return nil, err
	}
	p.decideFacts(ctx)
	routes, err := imagepull.Preview(ctx, p.PullRequest(p.Host))
	if err != nil {
		return nil, err
	}
	return routes, p.checkNoOtherRun(ctx, emit)
}

// Finish releases the lock, and adds the summary.
func (p ImagePull) Finish(ctx context.Context, _ event.Sink, result *event.Result) {
	switch p.Unlock(ctx); {
	case !result.OK:
	case p.locked == nil || p.Config.Images.PullVia == config.RouteNone:
		result.Summary = "No image was pulled."
	default:
		result.Summary = fmt.Sprintf("The images of Karmada %s are on the nodes that could run them.", p.Config.KarmadaVersion)
	}
}
