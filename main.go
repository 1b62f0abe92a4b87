// Command karmada-install puts a Karmada control plane on a Kubernetes cluster, and looks after it.
package main

import (
	"os"

	"github.com/karmada-install/karmada-install/internal/cli"
)

func main() { os.Exit(cli.Main()) }
