package wizardhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

func (h *Host) Review(ctx context.Context, settings config.Config) wizard.Review {
	_ = settings.Validate() // this normalizes spellings, and ValidateChange below finds the problems
	request := h.Request(ctx, settings)
	if err := cmp.Or(request.Stored.ValidateChange(&settings), checkBundleVersion(&settings)); err != nil {
		return wizard.Review{Findings: []event.Notice{refusal(err)}}
	}
	if settings.HostCluster.Kind {
		if _, err := controlplane.Open(ctx, "check", request); err != nil { // its host can be checked only once it runs
			return WithPlan(reviewPlan(ctx, steps.Install(request)), &settings, request.Stored)
		}
	}
	review := WithPlan(ReviewCheck(ctx, request), &settings, request.Stored)
	if !hasError(review) && request.Stored == nil && settings.Etcd.Local.StorageMode == config.HostPath && !strings.Contains(review.Command, "--config") {
		if preflight.ChooseStorage(ctx, request.Host, &settings) == nil && settings.Etcd.Local.StorageMode != config.HostPath {
			review.Command += " --etcd-storage-mode=hostPath" // without the flag, this host would get a claim
		}
	}
	return review
}

func checkBundleVersion(settings *config.Config) error {
	bundled, err := imagepull.BundleVersions(settings.Images.Bundle)
	if version := bundled.Karmada; version != "" && version != settings.KarmadaVersion {
		return fault.New("the bundle holds Karmada %s, not %s", version, settings.KarmadaVersion).Hintf("Go back, and give that version.")
	}
	return err
}

func refusal(err error) event.Notice {
	failure := fault.From(err)
	return event.Notice{Level: event.LevelError, Text: failure.Cause, Hint: failure.Hint}
}

// ReviewCheck runs the check command's own operation, so that the two cannot disagree.
func ReviewCheck(ctx context.Context, request controlplane.Request) (review wizard.Review) {
	stream := event.NewStream()
	err := engine.New(steps.Check(request), stream.Emit).Run(ctx)
	for e := range stream.All() {
		switch notice, ok := e.Body.(event.Notice); {
		case !ok:
		case notice.About == event.PhasePull && notice.Level == event.LevelInfo:
			review.Route = append(review.Route, notice.Text)
		default:
			review.Findings = append(review.Findings, notice)
		}
	}
	if err != nil && !hasError(review) {
		review.Findings = append(review.Findings, refusal(err))
	}
	return review
}

func hasError(review wizard.Review) bool {
	return slices.ContainsFunc(review.Findings, func(n event.Notice) bool { return n.Level == event.LevelError })
}

func reviewPlan(ctx context.Context, op engine.Operation) (review wizard.Review) {
	plan, err := op.Plan(ctx)
	if err != nil {
		return wizard.Review{Findings: []event.Notice{refusal(err)}}
	}
	for _, finding := range plan.Findings {
		review.Findings = append(review.Findings, finding.Notice())
	}
	return review
}

// WithPlan adds the parts of a review that need no cluster. stored may be nil.
func WithPlan(review wizard.Review, settings *config.Config, stored *state.State) wizard.Review {
	p, kinds := manifests.Builder{Config: settings}, map[string]int{}
	for _, object := range p.HostObjects() {
		kinds[reflect.TypeOf(object).Elem().Name()]++
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if kinds[kind] > 1 {
			review.Creates = append(review.Creates, fmt.Sprintf("%d %ss", kinds[kind], kind))
		} else {
			review.Creates = append(review.Creates, kind)
		}
	}
	review.Pull = fmt.Sprintf("%d images, with no time limit.", len(p.Images()))
	if settings.Images.PullVia == config.RouteNone {
		review.Pull = "None beforehand: each pod pulls its own image."
	}
	review.Command = headless(settings, stored)
	return review
}

// headless is the command that installs the same without questions.
func headless(settings *config.Config, stored *state.State) string {
	words, complete := settings.CommandLine()
	if !complete || stored != nil && resetsADefault(settings, &stored.Config) {
		return cmdline.Target{}.Installer("install", "--yes", "--config", "FILE") + "  # s saves the file"
	}
	return cmdline.Target{}.Installer("install", append([]string{"--yes"}, words...)...)
}

// resetsADefault reports whether settings put back a default that the stored config has changed, which leaving out a flag cannot say.
func resetsADefault(settings, stored *config.Config) bool {
	defaults, wanted := config.Default(), settings.Flags()
	unset, found := defaults.Flags(), false
	stored.Flags().VisitAll(func(before *pflag.Flag) {
		now := wanted.Lookup(before.Name).Value.String()
		found = found || now != before.Value.String() && now == unset.Lookup(before.Name).Value.String()
	})
	return found
}

func (*Host) Save(settings config.Config, path string) error {
	// In the file, a relative path would no longer start at the working directory.
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	settings = settings.Clone()
	settings.StartPathsAt(here)
	text, err := settings.Marshal()
	if err != nil {
		return err
	}
	file, err := privatefile.Create(config.ExpandHome(path))
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; choose another name", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
