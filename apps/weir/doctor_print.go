package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/weirstreams/weir/streams/admin"
)

func (d *doctorCall) print(out io.Writer, report *admin.Report) {
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(out, "  %-11s %s\n", label, text)
		}
	}
	for _, app := range report.Apps {
		fmt.Fprintf(out, "%s (%s, topics: %d)\n\n", app.AppID, app.Engine, len(app.Topics))
		for _, f := range app.Findings {
			line(strings.ToUpper(strings.ReplaceAll(string(f.Severity), "-", " ")), f.Problem)
			line("", f.Loss)
			line("", f.Advice)
			if f.Command != "" {
				line("", "  "+f.Command)
			}
			fmt.Fprintln(out)
		}
		for _, text := range app.Unchecked {
			line("NOT CHECKED", text)
		}
		for _, text := range app.Assumed {
			line("assumed", text)
		}
		if len(app.Unchecked)+len(app.Assumed) > 0 {
			fmt.Fprintln(out)
		}
	}
	for _, text := range report.Unchecked {
		fmt.Fprintf(out, "NOT CHECKED: %s\n\n", text)
	}
	if len(report.Strays) > 0 {
		fmt.Fprintf(out, "These topics look internal, but no group shows whose they are. To check them, give --app-id:\n  %s\n\n", strings.Join(report.Strays, "\n  "))
	}
	fmt.Fprintln(out, auditVerdict(report))
	if n := len(fixableIn(report)); n > 0 && !d.fix {
		fmt.Fprintf(out, "--fix can repair %d.\n", n)
	}
	for _, app := range report.Apps {
		if app.Engine != admin.EngineWeir && len(d.joined) == 0 {
			fmt.Fprintln(out, "To say which topics an app joins, give --app-id ID --joined a,b.")
			break
		}
	}
}

func auditVerdict(report *admin.Report) string {
	if len(report.Apps) == 0 && report.Passed() {
		return "No Kafka Streams, goka or weir app shows on this cluster. Groups and topics that this principal may not describe are hidden; try --app-id."
	}
	found, unchecked := map[admin.Severity]int{}, len(report.Unchecked)
	for _, app := range report.Apps {
		unchecked += len(app.Unchecked)
		for _, f := range app.Findings {
			found[f.Severity]++
		}
	}
	outcome := "Failed"
	if report.Passed() {
		outcome = "Passed"
	}
	return fmt.Sprintf("%s. Apps: %d, lost: %d, at risk: %d, not checked: %d, notes: %d.",
		outcome, len(report.Apps), found[admin.SeverityLost], found[admin.SeverityAtRisk], unchecked, found[admin.SeverityNote])
}
