package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

type userFlags struct {
	name, role string
	ttl        config.Lifetime
	revoke     bool
}

func (f *userFlags) bind(command *cobra.Command) {
	f.ttl.Duration = 24 * time.Hour
	flags := command.Flags()
	flags.StringVar(&f.name, "user", "", "the person or program that gets credentials")
	flags.StringVar(&f.role, "role", "", "what the user may do: view, edit or admin")
	flags.Var(&f.ttl, "ttl", "how long the token lasts, such as 8h or 30d")
	flags.BoolVar(&f.revoke, "revoke", false, "end all of the user's tokens")
	command.MarkFlagsMutuallyExclusive("revoke", "role")
	command.MarkFlagsMutuallyExclusive("revoke", "ttl")
	_ = command.RegisterFlagCompletionFunc("role", oneOf("view", "edit", "admin"))
}

// validate must never let a mistake fall through to the admin's kubeconfig.
func (f *userFlags) validate(command *cobra.Command) error {
	switch given := command.Flags().Changed; {
	case !slices.ContainsFunc([]string{"user", "role", "ttl", "revoke"}, given):
		return nil
	case f.name == "":
		return fault.Usagef("--user needs a name, and --role, --ttl and --revoke need --user")
	case !f.revoke && users.Roles[f.role] == "":
		return fault.Usagef("--role: %q is not one of view, edit, admin", f.role)
	case f.ttl.Duration < users.ShortestTTL:
		return fault.Usagef("--ttl: a token lasts at least 10m")
	}
	return users.User{Name: f.name}.Validate()
}

// manageUser asks no question, since its standard output is the kubeconfig.
func (a *app) manageUser(ctx context.Context, host *kube.Cluster, m manifests.Builder, f userFlags) error {
	user := users.User{Namespace: m.Config.Namespace(), Name: f.name}
	karmada, err := karmadaapi.Connect(host, m)
	if err != nil {
		return err
	}
	exists, clusterRole, err := user.Find(ctx, karmada)
	switch {
	case err != nil:
		return err
	case f.revoke && !exists:
		return fault.Refusef("there is no user %s", f.name)
	case f.revoke && a.dryRun:
		fmt.Fprintf(a.stderr, "All tokens of %s would be revoked.\n", f.name)
		return nil
	case f.revoke:
		if err = user.Revoke(ctx, karmada); err == nil {
			fmt.Fprintf(a.stderr, "All tokens of %s are revoked.\n", f.name)
		}
		return err
	case exists && clusterRole != users.Roles[f.role]:
		fmt.Fprintf(a.stderr, "%s has another role, and the change revokes all earlier tokens.\n", f.name)
	}
	if a.dryRun {
		fmt.Fprintf(a.stderr, "%s would get the role %s, and a token for %s.\n", f.name, f.role, &f.ttl)
		return nil
	}
	issued, err := user.Issue(ctx, karmada, f.role, f.ttl.Duration)
	if err != nil {
		return err
	}
	kubeconfig, err := user.Kubeconfig(m, host.Context+"-"+user.Namespace, issued.Token)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "%s has the role %s. This token expires at %s.\n", f.name, f.role, issued.ExpirationTimestamp.UTC().Format(time.RFC3339))
	_, err = a.stdout.Write(kubeconfig)
	return err
}
