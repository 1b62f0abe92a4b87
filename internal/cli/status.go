package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
)

func (a *app) statusCommand() *cobra.Command {
	var output string
	var watch bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show components, etcd, the API address, certificates and members",
		Long:  "Show components, etcd, the API address, certificates and members. It exits 1 unless the install is healthy.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			render, known := map[string]func(report.Status) string{"text": statusText, "json": statusJSON}[output]
			if !known {
				return fault.Usagef("--output: %q is not one of text, json", output)
			}
			host, namespace, err := a.host(command)
			if err != nil {
				return asUnhealthy(err)
			}
			monitor := status.NewMonitor(command.Context(), host, namespace)
			found, err := monitor.Report(command.Context())
			if err != nil {
				return asUnhealthy(err)
			}
			if watch && output == "text" && interactive() {
				return a.wizard(command)
			}
			if watch {
				return a.watchStatus(command.Context(), monitor, output == "json")
			}
			if _, err := fmt.Fprint(a.stdout, render(found)); err != nil || found.Healthy {
				return err
			}
			return shown{fault.New("unhealthy")}
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing it as it changes: on a terminal as the home screen; with json, one object a line")
	return command
}

// asUnhealthy keeps status to its two answers: an install that cannot be seen is not a healthy one.
func asUnhealthy(err error) error {
	if failure := fault.From(err); failure.Kind == fault.Refused {
		return failure.WithKind(fault.Failed)
	}
	return err
}

func statusJSON(found report.Status) string {
	text, _ := json.MarshalIndent(found, "", "  ") // a Status holds nothing that JSON cannot
	return string(text) + "\n"
}

// watchStatus prints the report whenever it differs from the last.
func (a *app) watchStatus(ctx context.Context, monitor *status.Monitor, asJSON bool) error {
	last := ""
	return monitor.Follow(ctx, func(found report.Status, err error) {
		if err != nil {
			found.Problems = []string{err.Error()}
		}
		text := statusText(found)
		if asJSON {
			line, _ := json.Marshal(found)
			text = string(line)
		} else if err != nil {
			text = printable.Text(err.Error()) + "\n"
		}
		if text != last {
			last = text
			fmt.Fprintln(a.stdout, text)
		}
	})
}
