package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/plan"
)

func (a *app) imagesCommand() *cobra.Command {
	return group("images", "List, pull or save the images of an install", a.imagesListCommand())
}

func (a *app) imagesListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "Print the images that an install with these settings runs",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := a.request(command)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.stdout, strings.Join(plan.Plan{Config: &request.Config}.Images(), "\n"))
			return err
		},
	}
	addSettings(command)
	return command
}
