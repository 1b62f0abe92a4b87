package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/assets"
	"github.com/karmada-install/karmada-install/internal/cli/wizardhost"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

func (a *app) demoCommand() *cobra.Command {
	speed, captureTo := 1.0, ""
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Walk through the wizard and play a recorded install, join, migration and move; needs no cluster",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return checkSpeed(speed) },
		RunE: func(command *cobra.Command, _ []string) error {
			if captureTo != "" {
				return a.captureHost(command, captureTo)
			}
			return a.demo(command.Context(), speed)
		},
	}
	addSpeed(command, &speed)
	command.Flags().StringVar(&captureTo, "capture-host", "", "for make demo: save the wizard's view of the current context into this directory")
	command.Flags().Lookup("capture-host").Hidden = true
	return command
}

func (a *app) demo(ctx context.Context, speed float64) error {
	var host recordedHost
	if err := json.Unmarshal(assets.DemoHost, &host); err != nil {
		return err
	}
	if a.usesLiveView() {
		start := wizard.Start{Contexts: []wizard.Context{host.Context}, Selected: host.Context.Name, Kind: config.Default(), Demo: true, Passive: !a.view().Keys}
		start.Kind.HostCluster.Kind = true
		if _, err := wizard.Run(ctx, &host, start); err != nil {
			return a.leftWizard(err)
		}
		a.asked.guided = true
	}
	for _, part := range []struct {
		events []byte
		next   string
	}{{assets.DemoRecording, "a join"}, {assets.DemoJoin, "a migration"}, {assets.DemoPromotion, "a move"}, {assets.DemoMove, ""}} {
		recording, err := event.OpenRecording(bytes.NewReader(part.events))
		if err == nil {
			err = a.play(ctx, recording, speed, part.next)
		}
		if errors.Is(err, tui.ErrQuit) {
			return nil
		}
		if err != nil || a.progress == progressJSON { // a JSON stream holds only one run
			return err
		}
	}
	return nil
}

// recordedHost answers the wizard with what a real cluster once did.
type recordedHost struct {
	Context  wizard.Context `json:"context"`
	Facts    wizard.Facts   `json:"facts"`
	Findings []event.Notice `json:"findings"`
	Route    []string       `json:"route"`
}

func (h *recordedHost) Probe(context.Context, string) (wizard.Facts, error) {
	facts := h.Facts
	facts.Settings = config.Default()
	facts.Settings.HostCluster.Context = h.Context.Name
	return facts, nil
}

func (h *recordedHost) Review(_ context.Context, settings config.Config) wizard.Review {
	return wizardhost.WithPlan(wizard.Review{Findings: h.Findings, Route: h.Route}, &settings, nil)
}

var errDemo = errors.New("the demo changes nothing")

func (*recordedHost) SignIn(context.Context, string) error { return errDemo }
func (*recordedHost) Save(config.Config, string) error     { return errDemo }

// captureHost writes a recordedHost, and the config that the wizard's default answers give.
func (a *app) captureHost(command *cobra.Command, directory string) error {
	host, start, err := a.wizardHost(command)
	if err != nil {
		return err
	}
	current := slices.IndexFunc(start.Contexts, func(c wizard.Context) bool { return c.Name == start.Selected })
	if current < 0 {
		return fault.Usagef("the kubeconfig has no current context")
	}
	facts, err := host.Probe(command.Context(), start.Selected)
	if err != nil {
		return err
	}
	review := wizardhost.ReviewCheck(command.Context(), host.Request(command.Context(), facts.Settings))
	text, err := json.MarshalIndent(recordedHost{Context: start.Contexts[current], Facts: facts, Findings: review.Findings, Route: review.Route}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(directory, "demo-host.json"), append(text, '\n'), 0o600),
		host.Save(facts.Settings, filepath.Join(directory, "demo.yaml")))
}
