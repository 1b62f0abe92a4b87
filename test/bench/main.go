//go:build linux

// Bench measures the installer beside karmadactl init, each run on a fresh lab.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// A benchCase adds its figures to the session's report.
type benchCase struct {
	name, about string
	runs        int // unless -runs is given
	measure     func(s *session, runs int) error
}

// cases is filled by the init function of each cases_*.go file.
var cases []benchCase

func main() {
	lab.Init()
	names := flag.String("cases", "", "comma-separated cases to run (default all)")
	runs := flag.Int("runs", 0, "runs of each case (default each case's own)")
	flag.Usage = usage
	flag.Parse()
	if err := benchmark(*names, *runs); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "Cases:")
	for _, c := range cases {
		fmt.Fprintf(os.Stderr, "  %-12s %s (runs: %d)\n", c.name, c.about, c.runs)
	}
}

func benchmark(names string, runs int) error {
	chosen, err := choose(names, runs)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := newSession(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, c := range chosen {
		fmt.Fprintf(os.Stderr, "%s: %s\n", c.name, c.about)
		if err := c.measure(s, c.runs); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	s.print(os.Stdout)
	return errors.Join(failures...)
}

func choose(names string, runs int) ([]benchCase, error) {
	if runs < 0 {
		return nil, fmt.Errorf("-runs cannot be %d", runs)
	}
	chosen := slices.Clone(cases)
	if names != "" {
		chosen = nil
		for name := range strings.SplitSeq(names, ",") {
			i := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == name })
			if i < 0 {
				return nil, fmt.Errorf("there is no case %q; -help lists them", name)
			}
			chosen = append(chosen, cases[i])
		}
	}
	for i := range chosen {
		if runs > 0 {
			chosen[i].runs = runs
		}
	}
	return chosen, nil
}
