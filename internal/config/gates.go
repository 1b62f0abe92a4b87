package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/karmada-io/karmada/pkg/features"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// HasKarmadaGates reports whether a component takes Karmada's feature gates.
func (n Name) HasKarmadaGates() bool {
	return slices.Contains([]Name{NameControllerManager, NameScheduler, NameWebhook, NameAggregatedAPIServer, NameAgent, NameEstimator}, n)
}

// Gates are the feature gates that the settings give a component.
func (c *Config) Gates(name Name) map[string]bool {
	gates := map[string]bool{}
	if name == NameControllerManager && c.Failover.Enabled {
		gates[string(features.Failover)] = true
	}
	if name.HasKarmadaGates() {
		maps.Copy(gates, c.FeatureGates)
	}
	maps.Copy(gates, c.Component(name).FeatureGates)
	return gates
}

// laterGates has the minor version that added each gate which the oldest supported one lacks.
var laterGates = map[string]uint{string(features.WorkloadAffinity): 17, string(features.SchedulingOvercommitProtection): 18}

var gateName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9:]*$`)

func (c *Config) validateGates(p *problems) {
	check := func(at setting, gates map[string]bool, onlyKarmadas bool, minor uint) {
		for _, gate := range slices.Sorted(maps.Keys(gates)) {
			if !gateName.MatchString(gate) {
				p.addf(at.entry(gate), "%q is not the name of a feature gate", gate)
			} else if onlyKarmadas {
				p.check(at.entry(gate), checkKarmadaGate(gate, minor))
			}
		}
	}
	check(named("featureGates", "--feature-gates"), c.FeatureGates, true, c.Minor(NameControllerManager))
	for _, name := range slices.Concat(ComponentNames, MemberComponentNames) {
		at, gates := setting{key: name.Key() + ".featureGates"}, c.Component(name).FeatureGates
		if name == NameDescheduler && len(gates) > 0 {
			p.addf(at, "the descheduler has no feature gates")
		}
		// The other servers also take gates of Kubernetes or etcd, which only their own programs know.
		check(at, gates, name.HasKarmadaGates() && name != NameAggregatedAPIServer, c.Minor(name))
	}
}

func checkKarmadaGate(gate string, minor uint) error {
	var known []string
	for name := range features.FeatureGate.GetAll() {
		known = append(known, string(name))
	}
	slices.Sort(known)
	nearest, found := fault.Nearest(gate, known)
	switch {
	case minor < laterGates[gate]:
		return fmt.Errorf("the feature gate %s needs Karmada v1.%d or later", gate, laterGates[gate])
	case slices.Contains(known, gate):
		return nil
	case minor > minorOf(DefaultVersion) && !strings.EqualFold(gate, nearest): // a later release may have added it
		return nil
	case found:
		return fmt.Errorf("Karmada has no feature gate %s; the nearest is %s", gate, nearest)
	}
	return fmt.Errorf("Karmada has no feature gate %s; its gates are %s", gate, strings.Join(known, ", "))
}
