package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui"
)

func (a *app) replayCommand() *cobra.Command {
	speed := 1.0
	command := &cobra.Command{
		Use:     "replay FILE",
		Short:   "Play a run that --record saved",
		Example: "  karmada-install replay run.jsonl --speed 4",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error { return checkSpeed(speed) },
		RunE: func(command *cobra.Command, arguments []string) error {
			refuse := func(err error) error {
				if problem, ok := errors.AsType[*fs.PathError](err); ok {
					err = problem.Err
				}
				return fault.Usagef("cannot replay %s: %v", arguments[0], err).Hintf("A recording is made by giving any run --record FILE.")
			}
			file, err := os.Open(config.ExpandHome(arguments[0]))
			if err != nil {
				return refuse(err)
			}
			defer file.Close()
			if info, err := file.Stat(); err == nil && info.Size() > event.MaxRecording {
				return refuse(event.ErrTooLarge)
			}
			recording, err := event.OpenRecording(file)
			if err != nil {
				return refuse(err)
			}
			err = a.play(command.Context(), recording, speed, "")
			if recording.Err() != nil {
				return refuse(recording.Err())
			}
			return err
		},
	}
	addSpeed(command, &speed)
	return command
}

func addSpeed(command *cobra.Command, speed *float64) {
	command.Flags().Float64Var(speed, "speed", *speed, "how many times faster than it happened")
}

func checkSpeed(speed float64) error {
	if speed >= tui.MinSpeed && speed <= tui.MaxSpeed {
		return nil
	}
	return fault.Usagef("--speed: %v is not between %v and %v", speed, tui.MinSpeed, tui.MaxSpeed)
}

// play takes the recording's time only on a terminal. next names the one that follows, if any does.
func (a *app) play(ctx context.Context, recording *event.Recording, speed float64, next string) error {
	if view := a.view(); a.usesLiveView() {
		view.Next = next
		return tui.Play(ctx, view, recording.All, speed)
	}
	if a.progress != progressJSON {
		fmt.Fprintf(a.stderr, "A recording, made on %s. Nothing is changed.\n\n", recording.Began().Format(time.DateOnly))
	}
	a.print(recording.All)
	return nil
}
