//go:build linux

package lab

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// This file has what it takes to install Karmada with its Helm chart and with its operator.

// The images that those need.
var (
	OperatorImage = KarmadaImage("karmada-operator", KarmadaVersion)
	// ChartToolsImage stands in for both the cfssl and the kubectl image of the chart's Jobs.
	ChartToolsImage = "docker.io/lab/chart-tools:1"
)

// Helm is the path of that program.
func (c Cache) Helm() string { return c.path("helm", "bin", "helm") }

// KarmadaSource is the directory of KarmadaVersion's source, which has the chart and the operator's manifests.
func KarmadaSource(ctx context.Context) (string, error) {
	return output(exec.CommandContext(ctx, "go", "list", "-C", toolsModule(""), "-m", "-f", "{{.Dir}}", karmadaModule))
}

// SetupOwners adds Helm and those images, also to labs that are running. It needs Setup to have run.
func (c Cache) SetupOwners(ctx context.Context, log io.Writer) error {
	b := builder{c, log}
	return b.exclusively(ctx, "owners", b.installHelm, b.publishOperator, b.publishChartTools)
}

func (b builder) installHelm(ctx context.Context) error {
	if exists(b.Helm()) {
		return nil
	}
	b.say("installing Helm from conda-forge")
	return run(exec.CommandContext(ctx, "micromamba", "create", "-qy", "-p", b.path("helm"), "-c", "conda-forge", "kubernetes-helm"))
}

func (b builder) publishOperator(ctx context.Context) error {
	return b.publish(OperatorImage, func() (v1.Image, error) {
		binary := b.karmada(KarmadaVersion, "karmada-operator")
		if err := b.goBuild(ctx, toolsModule(""), karmadaModule+"/operator/cmd/operator", binary, "-X "+karmadaModule+"/pkg/version.gitVersion="+KarmadaVersion); err != nil {
			return nil, err
		}
		defer os.Remove(binary)
		return b.shellImage(ctx, files{"bin/karmada-operator": binary})
	})
}

var sharedLibrary = regexp.MustCompile(`(/\S+) \(0x`)

func (b builder) publishChartTools(ctx context.Context) error {
	return b.publish(ChartToolsImage, func() (v1.Image, error) {
		err := b.install(ctx, map[string]string{"golang-cfssl": "/usr/bin/cfssl", "openssl": "/usr/bin/openssl", "curl": "/usr/bin/curl"})
		if err != nil {
			return nil, err
		}
		contents := files{"usr/bin/kubectl": b.kube("kubectl"), "usr/lib/ssl/openssl.cnf": "/etc/ssl/openssl.cnf"}
		for _, name := range []string{"bash", "sed", "base64", "curl", "openssl", "cfssl", "cfssljson"} {
			contents["usr/bin/"+name] = "/usr/bin/" + name
			libraries, _ := output(exec.CommandContext(ctx, "ldd", "/usr/bin/"+name)) // it fails for a static program
			for _, match := range sharedLibrary.FindAllStringSubmatch(libraries, -1) {
				contents[match[1][1:]] = match[1]
			}
		}
		return b.shellImage(ctx, contents)
	})
}
