package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/certs"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// RenewCertificates issues every leaf certificate again, and replaces each pod whose files change.
// Nothing needs the Karmada API before its new pods are up, so it also works with expired certificates.
func RenewCertificates(request controlplane.Request) engine.Operation {
	g := componentsOf(request)
	g.certificates = reconcile.RenewCertificates
	return reconcile.Apply("certs renew", request, certs.Renewal,
		phase(event.PhaseInstall, g.steps()...),
		verifyPhase(checkSteps(g.config)),
	)
}

// RotateCA rolls out twice. First every component trusts the new CAs, and only then do they sign anything.
func RotateCA(request controlplane.Request, direct karmada.Direct) engine.Operation {
	return reconcile.Apply("certs rotate-ca", request, certs.Rotation,
		phase("trust", withPrefix("trust-", rotationSteps(request, certs.TrustNewCAs))...),
		phase(event.PhaseInstall, rotationSteps(request, certs.SignWithNewCAs)...),
		verifyPhase(checkSteps(&request.Config), agentsStep(fleet.RotateAgents(direct, state.RotationPrepared))),
	)
}

// CompleteRotation ends trust in the old CAs and the old service-account key.
func CompleteRotation(request controlplane.Request, direct karmada.Direct) engine.Operation {
	return reconcile.Apply("certs rotate-ca", request, fleet.RotationEnd(direct),
		phase(event.PhaseInstall, rotationSteps(request, certs.DropOldCAs)...),
		verifyPhase(checkSteps(&request.Config), tokensStep(), agentsStep(fleet.RotateAgents(direct, ""))),
	)
}

func rotationSteps(request controlplane.Request, changeKeys controlplane.Work) []controlplane.Step {
	g := componentsOf(request)
	g.certificates = changeKeys
	return append(g.steps(), karmadaStep("addon-apis", "APIServices of other addons", certs.UpdateAddonAPIs).After(stepData))
}

func tokensStep() controlplane.Step {
	return karmadaStep("tokens", "Service-account tokens", certs.RenewTokens)
}

func agentsStep(update controlplane.Work) controlplane.Step {
	return step("agents", "Agents of pull members", update)
}
