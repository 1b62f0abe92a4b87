//go:build linux

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const karmadaModule = "github.com/karmada-io/karmada"

// A release is a version of Karmada and the programs, under its cmd directory, to build.
type release struct {
	version, module string
	programs        []string
}

var (
	corePrograms    = []string{"controller-manager", "scheduler", "webhook", "aggregated-apiserver"}
	previousRelease = release{PreviousVersion, toolsModule("previous"), slices.Concat(corePrograms, []string{"agent"})}
	currentRelease  = release{KarmadaVersion, toolsModule(""), slices.Concat(corePrograms,
		[]string{"karmadactl", "agent", "descheduler", "scheduler-estimator", "karmada-search", "metrics-adapter"})}
)

// KarmadaImage names the official image of a component such as "karmada-webhook".
func KarmadaImage(component, version string) string {
	return "docker.io/karmada/" + component + ":" + version
}

func (b builder) publishRelease(ctx context.Context, r release) error {
	for _, program := range r.programs {
		if err := b.publishProgram(ctx, r, program); err != nil {
			return err
		}
	}
	return b.packCRDs(ctx, r)
}

func (b builder) publishProgram(ctx context.Context, r release, program string) error {
	build := func(target string) error {
		return b.goBuild(ctx, r.module, karmadaModule+"/cmd/"+program, target, "-X "+karmadaModule+"/pkg/version.gitVersion="+r.version)
	}
	if program == "karmadactl" {
		return build(b.Karmadactl())
	}
	component := "karmada-" + strings.TrimPrefix(program, "karmada-")
	binary := b.karmada(r.version, component)
	return b.publish(KarmadaImage(component, r.version), func() (v1.Image, error) {
		if err := build(binary); err != nil {
			return nil, err
		}
		defer os.Remove(binary)
		return b.shellImage(ctx, files{"bin/" + component: binary})
	})
}

// packCRDs makes the archive that the release publishes: its chart's _crds directory.
func (b builder) packCRDs(ctx context.Context, r release) error {
	target := b.CRDs(r.version)
	if exists(target) {
		return nil
	}
	source, err := output(exec.CommandContext(ctx, "go", "list", "-C", r.module, "-m", "-f", "{{.Dir}}", karmadaModule))
	if err != nil {
		return err
	}
	if !strings.HasSuffix(source, "@"+r.version) {
		return fmt.Errorf("%s pins %s, not Karmada %s", r.module, source, r.version)
	}
	err = run(exec.CommandContext(ctx, "tar", "-czf", target+".partial", "-C", filepath.Join(source, "charts", "karmada"),
		"--mode=u+w", "--transform=s/^_crds/crds/", "_crds"))
	if err != nil {
		return err
	}
	return os.Rename(target+".partial", target)
}

// CoreImages are what an install with no addons runs, given the lab's flags.
func CoreImages() []string {
	images := []string{EtcdImage, kubeImage("kube-apiserver"), kubeImage("kube-controller-manager")}
	for _, program := range corePrograms {
		images = append(images, KarmadaImage("karmada-"+program, KarmadaVersion))
	}
	return images
}

func kubeImage(program string) string { return "registry.k8s.io/" + program + ":" + KubeVersion }
