package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// outputFlags are those of the commands that report and change nothing.
type outputFlags struct {
	format string
	watch  bool
}

func (o *outputFlags) bind(command *cobra.Command) {
	command.Flags().StringVarP(&o.format, "output", "o", "text", "text or json")
	_ = command.RegisterFlagCompletionFunc("output", oneOf("text", "json"))
}

func (o *outputFlags) bindWatch(command *cobra.Command, how string) {
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "keep showing it as it changes: "+how)
}

func (o *outputFlags) check() error {
	if o.format != "text" && !o.isJSON() {
		return fault.Usagef("--output: %q is not one of text, json", o.format)
	}
	return nil
}

func (o *outputFlags) isJSON() bool { return o.format == "json" }

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func jsonLine[T any](value T) string {
	line, _ := json.Marshal(value) // a report holds nothing that JSON cannot
	return string(line)
}

// printingChanges returns a function that prints a text only if it differs from the last.
func printingChanges(w io.Writer) func(text string) {
	last := ""
	return func(text string) {
		if text != last {
			last = text
			fmt.Fprintln(w, text)
		}
	}
}

// exitIf sets the exit code for a report that the user has seen.
func exitIf(needsAttention bool) error {
	if needsAttention {
		return shown{fault.New("unhealthy")}
	}
	return nil
}

// asUnhealthy turns a refusal into exit code 1: what cannot be read counts as not healthy.
func asUnhealthy(err error) error {
	if failure := fault.From(err); failure.Kind == fault.Refused {
		return failure.WithKind(fault.Failed)
	}
	return err
}
