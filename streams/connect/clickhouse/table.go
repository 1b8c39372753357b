package clickhouse

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// A table is the sink's target, as it was when last looked at.
type table struct {
	server *server
	log    *slog.Logger
	name   string
	mode   Mode
	app    string

	registry *schemaregistry.Client

	description                   // zero while the table is missing
	started     int64             // when its server did, in seconds since 1970
	now         int64             // by its server
	columns     []column          // those that can be inserted into
	details     map[string]detail // of all columns
	notes       []note
	lastNote    int

	widened []string // the columns that the comparison takes to be wider than they are
}

type detail struct{ Name, Type, Kind, Expression, Codec, Comment string }

type description struct {
	ID           string
	Engine       string
	Clauses      string // from the engine on
	SortingKey   string
	PartitionKey string
	Statement    string
}

func (t *table) exists() bool         { return t.ID != "" }
func (t *table) has(name string) bool { return columnNamed(t.columns, name) >= 0 }

func (t *table) computes(name string) bool { return t.details[name].Name != "" && !t.has(name) }

// refresh reads the table's description, and its columns if that has changed.
func (t *table) refresh(ctx context.Context) error {
	type entry struct {
		description
		Started, Now int64
	}
	named, known := values{"table": t.name}, t.description
	var columns []detail
	// The columns go with a description that was the same before and after they were read.
	for {
		found, err := query[entry](ctx, t.server, `
			SELECT toString(uuid) AS id, engine, engine_full AS clauses, sorting_key AS sortingKey, partition_key AS partitionKey,
				create_table_query AS statement, toInt64(now()) - uptime() AS started, toInt64(now()) AS now
			FROM system.tables WHERE database = currentDatabase() AND name = {table:String}`, named)
		if err != nil {
			return fmt.Errorf("cannot describe table %q: %w", t.name, err)
		}
		if len(found) == 0 {
			t.description, t.columns, t.details, t.notes, t.lastNote = description{}, nil, nil, nil, 0
			return t.checkDatabase()
		}
		t.started, t.now = found[0].Started, found[0].Now
		if found[0].description == t.description {
			return nil
		}
		if found[0].description == known {
			break
		}
		known = found[0].description
		columns, err = query[detail](ctx, t.server, `
			SELECT name, type, default_kind AS kind, default_expression AS expression, compression_codec AS codec, comment
			FROM system.columns WHERE database = currentDatabase() AND table = {table:String} ORDER BY position`, named)
		if err != nil {
			return fmt.Errorf("cannot describe table %q: %w", t.name, err)
		}
	}
	t.description, t.columns, t.details = known, nil, map[string]detail{}
	for _, c := range columns {
		t.details[c.Name] = c
		// The sink hides some of its own columns from SELECT * by making them MATERIALIZED, and fills them all the same.
		hidden := t.owns(c.Name) && (c.Expression == "-1" || c.Expression == "0")
		if c.Kind != "ALIAS" && (c.Kind != "MATERIALIZED" || hidden) {
			t.columns = append(t.columns, column{name: c.Name, dataType: parseType(c.Type)})
		}
	}
	if err := t.check(); err != nil {
		return err
	}
	return t.recall()
}
