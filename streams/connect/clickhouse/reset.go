package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// These are the two ways on that errors offer.
const goOn = "go on from here with kafka-consumer-groups.sh --group APP-ID --all-topics --execute --reset-offsets --to-current"

func startOver(app string) string {
	return "start over with weir reset --app-id " + app + " --dsn DSN, which needs an empty table or empties one that the sink made"
}

// ResetSink empties the table of the sink with config.AppID and forgets its progress, so that
// its next start fills the table from the topic. Of the options it needs only the DSN.
//
// It changes nothing while the sink runs, if the table may have rows of the user's or of another sink, or if the
// rows would reach a materialized view twice. If it fails halfway, call it again.
func ResetSink(ctx context.Context, config connect.Config, options SinkOptions) error {
	s, err := parseDSN(options.DSN)
	if err != nil {
		return err
	}
	defer s.client.CloseIdleConnections()
	l, err := link.New(config, "clickhouse sink")
	if err != nil {
		return err
	}
	return l.ResetGroup(ctx, func(client *kgo.Client, deleteGroup func() error) error {
		last, err := lastMetadata(ctx, client, l.AppID)
		if err != nil {
			return acl.Denied(err, acl.Group(l.AppID))
		}
		if options.Table != "" && last.Name != "" && options.Table != last.Name {
			return fmt.Errorf("sink %q writes table %q and not %q; check the AppID", l.AppID, last.Name, options.Table)
		}
		if err := s.checkSettings(ctx); err != nil {
			return err
		}
		t := &table{server: s, log: l.Logger, app: l.AppID, name: cmp.Or(last.Name, options.Table)}
		if err := t.reset(ctx, last); err != nil {
			return err
		}
		if err := deleteGroup(); err != nil {
			return fmt.Errorf("the table is empty, but %w", err)
		}
		return nil
	})
}

// lastMetadata returns what the group's offsets say of the table. Its Format is 0 if they say nothing.
func lastMetadata(ctx context.Context, client *kgo.Client, app string) (last metadata, err error) {
	commits, err := kafka.GroupOffsets(ctx, client, app)
	if err != nil {
		return last, err
	}
	for _, commit := range commits.Sorted() {
		m, err := readMetadata(commit.Metadata, app)
		if err != nil {
			return last, err
		}
		last.Format, last.Name, last.Table = max(last.Format, m.Format), cmp.Or(last.Name, m.Name), cmp.Or(last.Table, m.Table)
	}
	return last, nil
}

// reset empties the table only if the fences show that this sink has written it, so that a wrong DSN costs nobody's rows.
func (t *table) reset(ctx context.Context, last metadata) error {
	var own []fence
	fenced, err := hasFenceTable(ctx, t.server)
	if fenced {
		own, err = fencesWith(ctx, t.server, "app", t.app)
	}
	if err != nil {
		return err
	}
	type entry struct {
		ID, Name string
		Filled   bool
	}
	tables, err := query[entry](ctx, t.server,
		"SELECT toString(uuid) AS id, name, toBool(ifNull(total_rows, 1) > 0) AS filled FROM system.tables WHERE database = currentDatabase()", nil)
	if err != nil {
		return err
	}
	written := func(e entry) bool { return slices.ContainsFunc(own, func(f fence) bool { return f.TableID == e.ID }) }
	tables = slices.DeleteFunc(tables, func(e entry) bool {
		if t.name != "" {
			return e.Name != t.name
		}
		return !written(e) || last.Table != "" && last.Table != e.ID
	})
	switch {
	case len(tables) > 1:
		return fmt.Errorf("sink %q has written tables %q and %q, and its offsets do not say which was the last; drop the other, or name the table in SinkOptions.Table", t.app, tables[0].Name, tables[1].Name)
	case len(own) == 0 && (last.Format == 0 || t.name == "" && last.Table != ""):
		return fmt.Errorf("no sink %q has written this database; check the AppID and the DSN", t.app)
	case len(tables) == 1 && written(tables[0]):
		t.name = tables[0].Name
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if tables[0].Filled && !t.created() {
			return fmt.Errorf("table %q is not one that the sink made, and may have rows of your own, so nothing was changed. If it has none, empty it and reset again:\n  TRUNCATE TABLE %s", t.name, quote(t.name))
		}
		return t.empty(ctx)
	case len(tables) == 1 && tables[0].Filled && last.Table != "":
		return fmt.Errorf("table %q has rows, and is not the one that sink %q has written; check the DSN, or empty it yourself:\n  TRUNCATE TABLE %s", t.name, t.app, quote(t.name))
	case !fenced: // a sink makes that table before it finds its own gone
		return fmt.Errorf("no sink has run on this database; check the DSN. If the database has been made anew, start sink %q once and reset again", t.app)
	}
	return nil
}

// empty first raises the fences, so that no insert which is still on its way arrives afterwards.
func (t *table) empty(ctx context.Context) error {
	fences, err := readFences(ctx, t.server, t.ID)
	if err != nil {
		return err
	}
	for _, f := range fences {
		if f.App != t.app && !f.retired() {
			return fmt.Errorf("sink %q has written table %q too, and would lose its rows; to start both over, drop the table and reset each", f.App, t.name)
		}
	}
	if err := t.checkViewsAreEmpty(ctx); err != nil {
		return err
	}
	for i := range fences {
		// An owner may have taken the next epoch, and have yet to raise its fence.
		fences[i].Format, fences[i].Topic, fences[i].Epoch = retiredFormat, "", fences[i].Epoch+2
	}
	if err := raiseFences(ctx, t.server, fences); err != nil {
		return err
	}
	if err := awaitInserts(ctx, t.server, t.log, fences); err != nil {
		return err
	}
	if err := t.server.exec(ctx, "TRUNCATE TABLE "+quote(t.name)); err != nil {
		return fmt.Errorf("cannot empty table %q: %w", t.name, err)
	}
	t.log.Info("emptied the table", "table", t.name)
	return nil
}
