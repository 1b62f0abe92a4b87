version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point one way. Each rule lists the packages of this module that its files may import; see docs/architecture.md.
    depguard:
      rules:
        engine:
          files: ["${base-path}/internal/engine/**", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/karmada-install/karmada-install, desc: imports must point down the layers}]
          allow: [&engine github.com/karmada-install/karmada-install/internal/engine]
        config:
          files: ["${base-path}/internal/config/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&config github.com/karmada-install/karmada-install/internal/config, *engine]
        report:
          files: ["${base-path}/internal/report/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&report github.com/karmada-install/karmada-install/internal/report]
        kube:
          files: ["${base-path}/internal/kube/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&kube github.com/karmada-install/karmada-install/internal/kube, *config, *engine]
        kind:
          files: ["${base-path}/internal/kind/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&kind github.com/karmada-install/karmada-install/internal/kind, *kube, *config, *engine]
        imagepull:
          files: ["${base-path}/imagepull/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&imagepull github.com/karmada-install/karmada-install/imagepull, *kind, *kube, *config, *engine]
        controlplane:
          files: ["${base-path}/internal/controlplane/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&controlplane github.com/karmada-install/karmada-install/internal/controlplane, *imagepull, *kind, *kube, *report, *config, *engine, &assets github.com/karmada-install/karmada-install/assets]
        fleet:
          files: ["${base-path}/internal/fleet/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&fleet github.com/karmada-install/karmada-install/internal/fleet, *controlplane, *imagepull, *kind, *kube, *report, *config, *engine, *assets]
        # Inside those two, an operation's package is never imported by what it builds on.
        below-operations:
          files: ["${base-path}/internal/controlplane/{crds,diagnose,discover,dropped,etcdapi,karmadaapi,manifests,pki,preflight,rollout,state,status,users,verify}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: "github.com/karmada-install/karmada-install/internal/controlplane$", desc: &below operations build on this package}
            - {pkg: github.com/karmada-install/karmada-install/internal/controlplane/reconcile, desc: *below}
        fleet-operations:
          files: ["${base-path}/internal/fleet/{karmada,objects,graph,apps,member,promote,demote,placement,recovery}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/karmada-install/karmada-install/internal/fleet/promote, desc: &apart what operations share belongs in objects or graph}
            - {pkg: github.com/karmada-install/karmada-install/internal/fleet/demote, desc: *apart}
            - {pkg: github.com/karmada-install/karmada-install/internal/fleet/placement, desc: *apart}
            - {pkg: github.com/karmada-install/karmada-install/internal/fleet/recovery, desc: *apart}
        steps:
          files: ["${base-path}/steps/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&steps github.com/karmada-install/karmada-install/steps, *fleet, *controlplane, *imagepull, *kind, *kube, *report, *config, *engine, *assets]
        tui:
          files: ["${base-path}/tui/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [&tui github.com/karmada-install/karmada-install/tui, *report, *config, *engine]
    staticcheck:
      # Errors are shown to users as sentences, and may start with a name such as Karmada.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
