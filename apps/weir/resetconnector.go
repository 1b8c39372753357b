package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

// A connectorReset is what a reset does to a source or a sink.
type connectorReset struct {
	AppID  string       `json:"appId"`
	Engine admin.Engine `json:"engine"`

	// Table is the one that a sink's reset empties, if its group shows which.
	Table string `json:"table,omitempty"`
	// Reload has the tables that a source reloads at its next start.
	Reload []string `json:"reload,omitempty"`
	Keep   []string `json:"keep"` // topics
	Done   bool     `json:"done"`

	dsn string
}

// planConnector returns nil for any other app. The group of a sink may have expired, or have
// offsets that do not show whose they are, so with --dsn such an id is taken for a sink's.
// Its reset does nothing unless the database has that sink's progress.
func (r *resetCall) planConnector(cmd *cobra.Command, client *admin.Client) (plan *connectorReset, err error) {
	saysSink := cmd.Flags().Changed("dsn")
	if r.generation > 0 && saysSink {
		return nil, wrongCall("--dsn is for a sink, which has no generations; leave out one of --dsn and --generation")
	} else if r.generation > 0 {
		return nil, nil
	}
	err = r.onceStopped(cmd, func() error {
		d, err := client.Describe(cmd.Context(), r.appID)
		if errors.As(err, new(*admin.UnknownAppError)) && saysSink {
			d, err = &admin.Description{AppID: r.appID, Engine: admin.EngineConsumer}, nil
		}
		switch {
		case errors.As(err, new(*admin.UnknownAppError)):
			return fmt.Errorf("%w\nIf it is a sink whose group has expired, add --dsn", suggestName(err))
		case err != nil && saysSink:
			return err
		case err != nil:
			return nil //nolint:nilerr // a broken app may still be reset, and PlanReset refuses a connector
		case d.Engine == admin.EnginePostgresSource:
			plan = planSourceReset(d)
		case d.Sink != nil || d.Engine == admin.EngineConsumer && saysSink:
			plan, err = r.planSinkReset(d)
		case saysSink:
			err = wrongCall("--dsn is for a sink, and %q is an app (%s); check --app-id, or leave --dsn out", r.appID, d.Engine)
		}
		return err
	})
	return plan, err
}

func planSourceReset(d *admin.Description) *connectorReset {
	plan := newConnectorReset(d)
	for _, t := range d.Source.Tables {
		plan.Reload = append(plan.Reload, t.Table)
	}
	return plan
}

func (r *resetCall) planSinkReset(d *admin.Description) (plan *connectorReset, err error) {
	if len(d.Members) > 0 {
		return nil, fmt.Errorf("%w: group %q has members; stop every instance. One that was killed stays a member until its session times out", admin.ErrRunning, d.AppID)
	}
	plan = newConnectorReset(d)
	if d.Sink != nil {
		plan.Table = d.Sink.Table
	}
	if plan.dsn, err = r.dsn(); err != nil && !r.dryRun {
		return nil, fmt.Errorf("%q is a sink, whose reset empties its table, and %w", d.AppID, err)
	}
	given := admin.EnginePostgresSink
	if isClickHouseDSN(plan.dsn) {
		given = admin.EngineClickHouseSink
	}
	if d.Sink == nil {
		plan.Engine = given
	} else if plan.dsn != "" && given != d.Engine {
		return nil, wrongCall("%q is a %s, and the DSN is for a %s; give --dsn the one that the sink runs with", d.AppID, d.Engine, given)
	}
	return plan, nil
}

func isClickHouseDSN(dsn string) bool {
	return strings.HasPrefix(dsn, "http://") || strings.HasPrefix(dsn, "https://")
}

func newConnectorReset(d *admin.Description) *connectorReset {
	plan := &connectorReset{AppID: d.AppID, Engine: d.Engine, Keep: []string{}}
	for _, topic := range d.Topics {
		if topic.Role != admin.RoleCheckpoint {
			plan.Keep = append(plan.Keep, topic.Name)
		}
	}
	return plan
}

func (r *resetCall) resetConnector(cmd *cobra.Command, c connection, plan *connectorReset) error {
	out := cmd.OutOrStdout()
	if !*r.asJSON {
		plan.print(out)
	} else if !r.dryRun {
		plan.print(cmd.ErrOrStderr())
	}
	outcome := "This was a dry run, and nothing was changed."
	if !r.dryRun {
		config, err := c.connector(r.appID)
		if err != nil {
			return err
		}
		if err := confirm(cmd, r.yes, "Reset it? This cannot be undone."); err != nil {
			return err
		}
		outcome = fmt.Sprintf("Sink %q is reset. Its next start fills the table from the topic.", r.appID)
		switch plan.Engine {
		case admin.EnginePostgresSource:
			outcome = fmt.Sprintf("Source %q is reset. Its next start reloads every table.", r.appID)
			err = postgres.ResetSource(cmd.Context(), config)
		case admin.EnginePostgresSink:
			var done []string
			done, err = postgres.ResetSink(cmd.Context(), config, postgres.ResetOptions{DSN: plan.dsn})
			outcome = "It has " + oneLine(strings.Join(done, ", ")) + ".\n" + outcome
		default:
			err = clickhouse.ResetSink(cmd.Context(), config, clickhouse.SinkOptions{DSN: plan.dsn})
		}
		if err != nil {
			return appError{err}
		}
		plan.Done = true
	}
	if *r.asJSON {
		return printJSON(out, plan)
	}
	_, err := fmt.Fprintln(out, outcome)
	return err
}

func (p *connectorReset) print(out io.Writer) {
	switch {
	case p.Engine == admin.EnginePostgresSource:
		fmt.Fprintf(out, "Source %q will forget its database and its place in the log. If it is running, it stops.\n", p.AppID)
		fmt.Fprintln(out, "The database is not touched, so a slot keeps its log until the source starts or is dropped.\nTo reload at its next start:")
		for _, table := range p.Reload {
			fmt.Fprintln(out, "  table", oneLine(table))
		}
	case p.Table != "":
		fmt.Fprintf(out, "To empty (%s):\n  table %s\n", p.Engine, oneLine(p.Table))
	default:
		fmt.Fprintf(out, "To empty (%s):\n  the table that the database shows sink %q to have written, if there is one\n", p.Engine, p.AppID)
	}
	if p.Engine != admin.EnginePostgresSource {
		fmt.Fprintf(out, "To delete:\n  the sink's progress\n  group %s\n", p.AppID)
	}
	if len(p.Keep) > 0 {
		fmt.Fprintln(out, "To keep:")
	}
	for _, topic := range p.Keep {
		fmt.Fprintln(out, "  topic", topic)
	}
}
