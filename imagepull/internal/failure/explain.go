package failure

import (
	"errors"

	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

const checkNetwork = "Check the registry's name and the network's proxy settings. " +
	"--private-image-registry and --kube-image-mirror-country choose another registry, and --bundle needs none."

var hints = map[pullerror.Class]string{
	pullerror.Missing: "Check --karmada-version and the image flags. " +
		"With a private registry, copy into it every image that the command `images list` prints for the same settings.",
	pullerror.Refused: "Check the image's name, then the credentials: name a Secret of this namespace with --image-pull-secrets, " +
		"or run `docker login` on this machine and give a --relay-image that needs no credentials.",
	pullerror.Certificate: "Make the machine that pulls trust the registry's CA, or mark the registry as plain HTTP. " +
		"For containerd, that is hosts.toml under /etc/containerd/certs.d.",
	pullerror.Platform:    "Use an image built for this architecture, or keep the component off such nodes with a node selector. For a bundle, check --platform.",
	pullerror.DiskFull:    "Free some disk space, then run the same command again.",
	pullerror.Unreachable: checkNetwork,
	pullerror.Dropped:     checkNetwork,
	pullerror.NoAccess:    "Choose another route with --pull-via, or another relay with --relay-image.",
	pullerror.Unknown:     "Run the same command again, or choose another route with --pull-via.",
}

// ImageError is the failure of one image on one node.
type ImageError struct {
	Image *progress.Image
	Err   error
}

func (e *ImageError) Error() string { return e.Image.Ref + ": " + pullerror.Message(e.Err) }
func (e *ImageError) Unwrap() error { return e.Err }

// At adds the image to an error, if there is one.
func At(image *progress.Image, err error) error {
	if _, tied := errors.AsType[*ImageError](err); tied || err == nil {
		return err
	}
	return &ImageError{image, pullerror.Mark(pullerror.Of(err), err)}
}

// Explain turns the error that ended a node's last route into a fault, and shows the image as failed.
// where is a phrase such as "onto node1".
func Explain(where string, err error) *fault.Fault {
	hint := hints[pullerror.Of(err)]
	if known, ok := errors.AsType[*fault.Fault](err); ok && known.Hint != "" {
		hint = known.Hint
	}
	if failed, ok := errors.AsType[*ImageError](err); ok {
		failed.Image.Set(event.PullFailed, pullerror.Message(failed.Err))
		return fault.New("cannot get %s %s: %s", failed.Image.Ref, where, pullerror.Message(failed.Err)).Hintf("%s", hint)
	}
	return fault.New("cannot get images %s: %s", where, pullerror.Message(err)).Hintf("%s", hint)
}
