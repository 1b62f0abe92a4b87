package credentials

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// Try calls use with each set of credentials for the image, until the registry neither refuses nor limits one.
func (k *Keyring) Try(ctx context.Context, image string, use func(authn.AuthConfig) error) error {
	var refusal, limit error
	for auth, err := range k.candidates(ctx, image) {
		if err != nil && limit != nil {
			break
		}
		if err != nil && refusal != nil {
			return pullerror.Mark(pullerror.Refused, fmt.Errorf("%w; %w", refusal, err))
		}
		if err == nil {
			err = use(auth)
		}
		switch {
		case err == nil:
			return nil
		case pullerror.Of(err) == pullerror.RateLimited:
			limit = err
		case pullerror.Of(err) != pullerror.Refused:
			return err
		// The answer to credentials says more than the answer to an anonymous request.
		case refusal == nil || auth != (authn.AuthConfig{}):
			refusal = err
		}
	}
	return cmp.Or(limit, refusal) // a rate limit may end, so it comes before a refusal
}
