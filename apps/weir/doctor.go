package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/admin"
)

type doctorCall struct {
	options   admin.AuditOptions
	joined    []string
	sampleMiB int64
	fix, yes  bool
	asJSON    *bool
}

// A doctorReport is an audit, and what was fixed before it.
type doctorReport struct {
	Passed bool `json:"passed"`
	*admin.Report
	Fixed []admin.Finding `json:"fixed,omitempty"`
}

func doctorCommand() *cobra.Command {
	var call doctorCall
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what loses records in Kafka Streams, goka and weir apps",
		Long: `Find what loses records in Kafka Streams, goka and weir apps: compacted or expiring
repartition and loop topics, changelogs that delete, weak replication, unclean leader
election, offsets behind the log start, hanging transactions, joined topics that differ
in partition count, partitioner or key schema id, and keys that lie in two partitions.
In weir's connectors it also finds a parked table, a source that has stopped while its slot
keeps the server's log, and a sink that is behind for nearly as long as its topic keeps records.
With the DSN of a source's database it also sees whether the slot is still there.

It changes nothing without --fix. It exits 1 if records are lost or at risk, or if a
check could not be made.`,
		Example: `  weir doctor --brokers localhost:9092
  weir doctor --brokers localhost:9092 --app-id orders --joined orders,payments
  weir doctor --brokers localhost:9092 --app-id orders --fix`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&call.options.AppID, "app-id", "", "the `id` of one app, which is its consumer group (default: every app on the cluster)")
	flags.StringArrayVar(&call.joined, "joined", nil, "the `topics` of one join, as a,b, in place of those inferred; repeat it for more, or give \"none\"")
	flags.BoolVar(&call.fix, "fix", false, "show the safe fixes, ask, and apply them")
	flags.BoolVarP(&call.yes, "yes", "y", false, "with --fix, do not ask")
	flags.DurationVar(&call.options.HangingAfter, "hanging-after", 15*time.Minute, "the age at which an open transaction counts as hanging")
	flags.DurationVar(&call.options.SampleTime, "sample-time", 10*time.Second, "the most time to spend reading records, for each app")
	flags.Int64Var(&call.sampleMiB, "sample-mib", 64, "the most MiB of records to read, for each app")
	call.asJSON = jsonFlag(cmd)
	dsn, load := dsnFlag(cmd), connectionFlags(cmd)
	flags.Lookup("registry").Hidden = true
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		if err := call.check(cmd); err != nil {
			return err
		}
		c, err := load()
		if err != nil {
			return err
		}
		database, _ := dsn() // which is optional here
		if !isClickHouseDSN(database) {
			c.dsn = database
		}
		client, err := c.admin(cmd.Context())
		if err != nil {
			return err
		}
		defer client.Close()
		return call.run(cmd, client)
	})
	return cmd
}

func (d *doctorCall) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("app-id") && d.options.AppID == "": // as from an unset variable, which must not widen --fix to every app
		return wrongCall("--app-id is empty; give an id, or leave the flag out for every app")
	case d.yes && !d.fix:
		return wrongCall("--yes answers the question of --fix; add that, or leave it out")
	case len(d.joined) > 0 && d.options.AppID == "":
		return wrongCall("--joined is about one app; add --app-id")
	case d.options.HangingAfter <= 0 || d.options.SampleTime <= 0 || d.sampleMiB <= 0 || d.sampleMiB > 1<<20:
		return wrongCall("--hanging-after, --sample-time and --sample-mib must be above 0, and the last at most %d", 1<<20)
	}
	d.options.SampleBytes = d.sampleMiB << 20
	if len(d.joined) == 1 && d.joined[0] == "none" {
		d.options.Joins = [][]string{}
		return nil
	}
	for _, list := range d.joined {
		topics := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
		if len(topics) < 2 || topics[0] == topics[1] {
			return wrongCall("--joined %q does not name two topics; give those of one join as a,b", list)
		}
		d.options.Joins = append(d.options.Joins, topics)
	}
	return nil
}

func (d *doctorCall) run(cmd *cobra.Command, client *admin.Client) error {
	report, err := d.audit(cmd.Context(), client)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if !*d.asJSON {
		d.print(out, report)
	}
	var fixed []admin.Finding
	var failure error
	if d.fix {
		fixed, failure = d.applyFixes(cmd, client, fixableIn(report))
	}
	if len(fixed) > 0 {
		if report, err = d.audit(cmd.Context(), client); err != nil {
			return errors.Join(failure, err)
		}
		if !*d.asJSON {
			fmt.Fprintf(out, "\nFixed %d. Records that were lost before do not come back.\nNow: %s\n", len(fixed), auditVerdict(report))
		}
	}
	if *d.asJSON {
		failure = errors.Join(failure, printJSON(out, doctorReport{Passed: report.Passed(), Report: report, Fixed: fixed}))
	}
	if failure == nil && !report.Passed() {
		return errFinding
	}
	return failure
}

func (d *doctorCall) audit(ctx context.Context, client *admin.Client) (*admin.Report, error) {
	bar := newProgress("auditing apps", -1)
	defer bar.Close()
	options := d.options
	options.Progress = func(done, total int) {
		bar.ChangeMax(total)
		_ = bar.Set(done) // a bar that cannot be drawn is no reason to stop
	}
	report, err := client.Audit(ctx, options)
	return report, suggestName(err)
}

// applyFixes goes on past a fix that fails, as each stands alone.
func (d *doctorCall) applyFixes(cmd *cobra.Command, client *admin.Client, findings []admin.Finding) (fixed []admin.Finding, err error) {
	if len(findings) == 0 {
		cmd.PrintErrln("There is no safe fix to apply.")
		return nil, nil
	}
	cmd.PrintErrln("\nThese fixes are safe while the app runs, and delete nothing:")
	for _, f := range findings {
		cmd.PrintErrln("  " + f.Command)
	}
	if err := confirm(cmd, d.yes, "Apply them?"); err != nil {
		return nil, err
	}
	for _, f := range findings {
		if failure := client.Fix(cmd.Context(), f); failure != nil {
			err = errors.Join(err, failure)
		} else {
			fixed = append(fixed, f)
		}
	}
	return fixed, err
}

func fixableIn(report *admin.Report) (findings []admin.Finding) {
	for _, app := range report.Apps {
		for _, f := range app.Findings {
			if f.Fixable {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

func (d *doctorCall) print(out io.Writer, report *admin.Report) {
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(out, "  %-11s %s\n", label, oneLine(text))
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
		fmt.Fprintf(out, "NOT CHECKED: %s\n\n", oneLine(text))
	}
	if len(report.Strays) > 0 {
		fmt.Fprintf(out, "These topics look internal, but no group shows whose they are. To check them, give --app-id:\n  %s\n\n", strings.Join(report.Strays, "\n  "))
	}
	fmt.Fprintln(out, auditVerdict(report))
	if n := len(fixableIn(report)); n > 0 && !d.fix {
		fmt.Fprintf(out, "--fix can repair %d.\n", n)
	}
	for _, app := range report.Apps {
		if slices.Contains([]admin.Engine{admin.EngineKafkaStreams, admin.EngineGoka, admin.EngineConsumer}, app.Engine) && len(d.joined) == 0 {
			fmt.Fprintln(out, "To say which topics an app joins, give --app-id ID --joined a,b.")
			break
		}
	}
}

func auditVerdict(report *admin.Report) string {
	if len(report.Apps) == 0 && report.Passed() {
		return "No Kafka Streams, goka or weir app shows on this cluster, and no connector. Groups and topics that this principal may not describe are hidden; try --app-id."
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
