package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

type userFlags struct {
	users.User
	ttl          config.Lifetime
	revoke, list bool
}

// userFlagNames are the flags that ask for a user's credentials instead of the admin's.
var userFlagNames = []string{"user", "role", "namespaces", "ttl", "revoke"}

func (f *userFlags) bind(command *cobra.Command) {
	f.ttl.Duration = 24 * time.Hour
	flags := command.Flags()
	flags.StringVar(&f.Name, "user", "", "the person or program that gets credentials")
	flags.StringVar(&f.Role, "role", "", "what the user may do: view, edit or admin")
	flags.StringSliceVar(&f.Namespaces, "namespaces", nil, "where the role applies (default: all but Karmada's own; for admin, everywhere)")
	flags.Var(&f.ttl, "ttl", "how long the token lasts, such as 8h or 30d")
	flags.BoolVar(&f.revoke, "revoke", false, "end all of the user's tokens")
	flags.BoolVar(&f.list, "list", false, "list the users, with their roles")
	for _, name := range []string{"role", "namespaces", "ttl"} {
		command.MarkFlagsMutuallyExclusive("revoke", name)
	}
	for _, name := range userFlagNames {
		command.MarkFlagsMutuallyExclusive("list", name)
	}
	_ = command.RegisterFlagCompletionFunc("role", oneOf(users.Roles...))
}

// validate must never let a mistake fall through to the admin's kubeconfig, or to a wider role.
func (f *userFlags) validate(command *cobra.Command) error {
	for i, namespace := range f.Namespaces {
		f.Namespaces[i] = strings.TrimSpace(namespace)
	}
	f.Namespaces = slices.Compact(slices.Sorted(slices.Values(f.Namespaces)))
	switch given := command.Flags().Changed; {
	case !slices.ContainsFunc(userFlagNames, given):
		return nil
	case f.Name == "":
		return fault.Usagef("--user needs a name, and --role, --namespaces, --ttl and --revoke need --user")
	case !f.revoke && !slices.Contains(users.Roles, f.Role):
		return fault.Usagef("--role: %q is not one of view, edit, admin", f.Role)
	case given("namespaces") && len(f.Namespaces) == 0:
		return fault.Usagef("--namespaces needs at least one name")
	case f.ttl.Duration < users.ShortestTTL:
		return fault.Usagef("--ttl: a token lasts at least 10m")
	}
	return f.Validate()
}

// manageUsers asks no question, since its standard output is the kubeconfig.
func (a *app) manageUsers(ctx context.Context, host *kube.Cluster, m manifests.Builder, f userFlags) error {
	f.InstallNamespace = m.Config.Namespace()
	karmada, err := karmadaapi.Connect(host, m)
	switch {
	case err != nil:
		return err
	case f.list:
		return a.listUsers(ctx, karmada, f.InstallNamespace)
	case f.revoke:
		return a.revokeUser(ctx, karmada, f.User)
	}
	revokes, err := f.Check(ctx, karmada)
	if err != nil {
		return err
	}
	if revokes {
		fmt.Fprintf(a.stderr, "%s has another role or other namespaces, and the change revokes all earlier tokens.\n", f.Name)
	}
	if a.dryRun {
		fmt.Fprintf(a.stderr, "%s would get the role %s in %s, and a token for %s.\n", f.Name, f.Role, f.Scope(), &f.ttl)
		return nil
	}
	if m.Foreign != nil { // the users' accounts are in a namespace that only an install makes
		if _, err := karmada.CoreV1().Namespaces().Create(ctx, m.KarmadaNamespace(), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	issued, err := f.Issue(ctx, karmada, f.ttl.Duration)
	if err != nil {
		return err
	}
	kubeconfig, err := f.Kubeconfig(m, host.Context+"-"+f.InstallNamespace, issued.Token)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "%s has the role %s in %s. This token expires at %s.\n", f.Name, f.Role, f.Scope(), issued.ExpirationTimestamp.UTC().Format(time.RFC3339))
	if f.CoversNewNamespaces() && m.Foreign != nil {
		fmt.Fprintln(a.stderr, "A namespace that is created later is added when you next issue a token.")
	} else if f.CoversNewNamespaces() {
		install := cmdline.On(host, f.InstallNamespace).Installer("install", "--yes")
		fmt.Fprintln(a.stderr, fault.CommandHint("A namespace that is created later is added by the next install or upgrade, with no new token", install))
	}
	_, err = a.stdout.Write(kubeconfig)
	return err
}

func (a *app) revokeUser(ctx context.Context, karmada *kube.Cluster, user users.User) error {
	switch found, err := user.Find(ctx, karmada); {
	case err != nil:
		return err
	case found == nil:
		return fault.Refusef("there is no user %s", user.Name)
	case a.dryRun:
		fmt.Fprintf(a.stderr, "All tokens of %s would be revoked.\n", user.Name)
		return nil
	}
	if err := user.Revoke(ctx, karmada); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "All tokens of %s are revoked.\n", user.Name)
	return nil
}

func (a *app) listUsers(ctx context.Context, karmada *kube.Cluster, installNamespace string) error {
	all, err := users.List(ctx, karmada, installNamespace)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		fmt.Fprintln(a.stderr, "Nobody has credentials of their own. --user and --role issue some.")
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "USER\tROLE\tNAMESPACES")
	for _, user := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable.Text(user.Name), printable.Text(user.Role), printable.Text(user.Scope()))
	}
	return table.Flush()
}
