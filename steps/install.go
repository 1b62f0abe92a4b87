// Package steps lists the phases and steps of each operation. Their work is in internal/controlplane and internal/fleet.
// Every step applies and then waits, so running an operation again continues from where the last run stopped.
package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
)

// Install brings the host to the requested config, from nothing or from any earlier state.
func Install(request controlplane.Request) engine.Operation {
	if request.Config.HostCluster.Kind {
		return installOnKind(request)
	}
	op := install("install", request, reconcile.Install, nil, nil)
	op.Plan = func(ctx context.Context) (engine.Plan, error) { return reconcile.PlanInstall(ctx, request) }
	return op
}

// install also runs more steps while it verifies, and joins more members than the config lists.
func install(command string, request controlplane.Request, decide controlplane.Decide, verifyMore, joinMore []controlplane.Step) engine.Operation {
	c, g, checks := &request.Config, componentsOf(request), checkSteps(&request.Config)
	if request.Stored.ResizesEtcd(c) {
		g.storage, checks = resizeSteps(request), append(checks, verifyEtcdStep())
	}
	// The Service would also route to a second replica that does not answer yet, and encryption may replace the pod.
	g.startsEarly = request.Stored == nil && c.Component(config.NameAPIServer).Replicas == 1 && !c.Components.APIServer.EncryptSecrets

	members := &fleet.ListedMembers{}
	return reconcile.Apply(command, request, members.Checked(decide),
		phase(event.PhaseInstall, g.steps()...),
		phase(event.PhaseVerify, append(verifyPhase(checks).Steps, verifyMore...)...),
		phase(phaseJoin, append(joinMore, joinListed(members, c)...)...),
	)
}

// joinListed has a step for each member of the config file.
func joinListed(members *fleet.ListedMembers, c *config.Config) (steps []controlplane.Step) {
	for _, name := range fleet.ListedNames(c) {
		steps = append(steps, step("join-"+name, "Member "+name, members.Join(name, joinList)))
	}
	return steps
}

// Check is the first phase of Install alone. It changes nothing.
func Check(request controlplane.Request) engine.Operation {
	return reconcile.Check(request, new(fleet.ListedMembers).Checked(reconcile.Install))
}
