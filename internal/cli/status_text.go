package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
)

// statusText puts the health and its problems first, so that they fit the first screen.
func statusText(r report.Status) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = printable.Text(strings.ReplaceAll(cells[i], "\t", " "))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}

	row(fmt.Sprintf("Karmada %s on %s/%s is %s.", r.Version, r.Context, r.Namespace, either(r.Healthy, "healthy", either(r.Held, "HELD", "NOT healthy"))))
	for _, problem := range r.Problems {
		row("  Problem: " + problem)
	}
	for _, c := range r.Components {
		if c.Hint != "" {
			row("  Hint for " + c.Name + ": " + c.Hint)
		}
	}
	for _, warning := range r.Warnings {
		row("  Warning: " + warning)
	}
	row()
	if r.OwnedBy != "" {
		row("Owner:", r.OwnedBy+"; adopt takes it over")
	}
	row("API:", r.API.Address+either(r.API.Reachable, " (reachable from here)", " (not reachable from here)"))
	row("Addons:", cmp.Or(strings.Join(r.Addons, ", "), "none"))
	row("Last backup:", either(r.LastBackup.IsZero(), either(r.OwnedBy == "", "none", "not recorded"), r.LastBackup.Format(time.RFC3339)))
	if counts := r.Applications; counts != nil && counts.Workloads+counts.Findings > 0 {
		row("Applications:", fmt.Sprintf("%s, %d in progress, %d unknown; %s", fault.Counted(counts.Workloads, "workload"), counts.Progressing, counts.Unknown,
			fault.Counted(counts.Findings, "problem")))
	}
	if len(r.Members) == 0 {
		row("Members:", either(r.API.Serving, "none", "unknown"))
	}

	row()
	row("COMPONENT", "READY", "VERSION", "RESTARTS", "STATE")
	for _, c := range r.Components {
		row(c.Name, fmt.Sprintf("%d/%d", c.Ready, c.Desired), cmp.Or(c.Version, "-"), fmt.Sprint(c.Restarts), either(c.Healthy, "ok", either(c.Held, "held", "FAULT")))
	}
	if len(r.Etcd) > 0 {
		row()
		row("ETCD", "DATABASE", "STATE")
	}
	for _, m := range r.Etcd {
		row(m.Name, cmp.Or(m.DatabaseSize(), "-"), either(m.Healthy, either(m.Leader, "ok, leader", "ok"), "FAULT"))
	}
	if len(r.Members) > 0 {
		row()
		row("MEMBER", "MODE", "VERSION", "STATE")
		for _, m := range r.Members {
			row(m.Name, m.Mode, cmp.Or(m.Version, "-"), either(m.Ready, "ready", "NOT READY")+either(m.Drained, ", drained", ""))
		}
	}

	row()
	row("DAYS LEFT", "EXPIRES", "CERTIFICATES")
	for _, batch := range expiringTogether(r.Certificates) {
		days, date := fmt.Sprint(batch[0].DaysLeft), batch[0].NotAfter.Format(time.DateOnly)
		if batch[0].DaysLeft < 0 {
			days = "expired"
		}
		for _, names := range wrapNames(batch) {
			row(days, date, names)
			days, date = "", ""
		}
	}
	_ = table.Flush()
	return text.String()
}

func expiringTogether(certificates []report.Certificate) (batches [][]report.Certificate) {
	for i, certificate := range certificates {
		if i == 0 || certificate.DaysLeft != certificates[i-1].DaysLeft {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], certificate)
	}
	return batches
}

func wrapNames(certificates []report.Certificate) (lines []string) {
	const width = 56 // what is left of 80 columns
	for _, certificate := range certificates {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(certificate.Name) < width {
			lines[last] += " " + certificate.Name
		} else {
			lines = append(lines, certificate.Name)
		}
	}
	return lines
}
