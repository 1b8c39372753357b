package clickhouse

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
)

// A table is the sink's target, as it was when last looked at.
type table struct {
	server *server
	log    *slog.Logger
	name   string
	mode   Mode
	app    string

	description          // zero while the table is missing
	columns     []column // those that can be inserted into
	computed    []string // the others
}

type description struct {
	ID         string
	Engine     string
	Clauses    string // from the engine on
	SortingKey string
	Statement  string
}

func (t *table) exists() bool         { return t.ID != "" }
func (t *table) has(name string) bool { return columnNamed(t.columns, name) >= 0 }

// refresh reads the table's description, and its columns if that has changed.
func (t *table) refresh(ctx context.Context) error {
	named := values{"table": t.name}
	found, err := query[description](ctx, t.server, `
		SELECT toString(uuid) AS id, engine, engine_full AS clauses, sorting_key AS sortingKey, create_table_query AS statement
		FROM system.tables WHERE database = currentDatabase() AND name = {table:String}`, named)
	switch {
	case err != nil:
		return fmt.Errorf("cannot describe table %q: %w", t.name, err)
	case len(found) == 0:
		t.description, t.columns, t.computed = description{}, nil, nil
		return t.checkDatabase()
	case found[0] == t.description:
		return nil
	}
	type described struct{ Name, Type, Kind string }
	columns, err := query[described](ctx, t.server, `
		SELECT name, type, default_kind AS kind FROM system.columns
		WHERE database = currentDatabase() AND table = {table:String} ORDER BY position`, named)
	if err != nil {
		return fmt.Errorf("cannot describe table %q: %w", t.name, err)
	}
	t.description, t.columns, t.computed = found[0], nil, nil
	for _, c := range columns {
		if c.Kind == "MATERIALIZED" || c.Kind == "ALIAS" {
			t.computed = append(t.computed, c.Name)
		} else {
			t.columns = append(t.columns, column{c.Name, parseType(c.Type)})
		}
	}
	return t.check()
}

const (
	noID = "00000000-0000-0000-0000-000000000000"

	// window is how many inserts a table that the sink creates remembers.
	window = "10000"

	mirrorEngine = "ReplacingMergeTree(" + offsetColumn + ", " + deletedColumn + ")"
)

var windowSetting = regexp.MustCompile(`\b((?:non_)?replicated_deduplication_window) = '?([0-9]+)`)

// check refuses a table on which the protocol would not hold.
func (t *table) check() error {
	if !strings.HasSuffix(t.Engine, "MergeTree") {
		return fmt.Errorf("table %q has the engine %s, which cannot tell a repeated insert from a new one; write to a table of the MergeTree family", t.name, t.Engine)
	}
	if t.ID == noID {
		return t.withoutID()
	}
	if t.server.replicates() && !t.replicated() {
		return fmt.Errorf("table %q has the engine %s in a Replicated database, so only one replica would have its rows; make it with the engine Replicated%[2]s, or drop it and let the sink create it; then %s",
			t.name, t.Engine, startOver(t.app))
	}
	setting, remembers := "non_replicated_deduplication_window", t.replicated() // by default
	if t.replicated() {
		setting = "replicated_deduplication_window"
	}
	for _, match := range windowSetting.FindAllStringSubmatch(t.Clauses, -1) {
		if match[1] == setting {
			remembers = match[2] != "0"
		}
	}
	if !remembers {
		return fmt.Errorf("table %q does not remember its inserts, so one that is repeated would double rows. Run:\n  ALTER TABLE %s MODIFY SETTING %s = %s",
			t.name, quote(t.name), setting, window)
	}
	if t.mode == Mirror && !t.mirrors() {
		return fmt.Errorf("table %q cannot mirror a topic; make it with the columns %s Int64 and %s UInt8, ENGINE = %s and ORDER BY the key's fields, or drop it and let the sink create it",
			t.name, offsetColumn, deletedColumn, mirrorEngine)
	}
	if t.mode == Mirror {
		return t.checkExpiry()
	}
	return nil
}

// checkDatabase keeps the sink from creating a table that it would then refuse.
func (t *table) checkDatabase() error {
	if engine := t.server.databaseEngine; engine == "Ordinary" || engine == "Memory" {
		return t.withoutID()
	}
	return nil
}

func (t *table) withoutID() error {
	return fmt.Errorf("the database gives table %q no UUID by which to tell it from another of that name; use a database with the engine Atomic, as CREATE DATABASE makes", t.name)
}

func (t *table) replicated() bool {
	return strings.HasPrefix(t.Engine, "Replicated") || strings.HasPrefix(t.Engine, "Shared")
}

func (t *table) mirrors() bool {
	inside, ok := strings.CutPrefix(t.Clauses, t.Engine+"(")
	arguments := splitList(inside) // those of replication come first
	return ok && strings.HasSuffix(t.Engine, "ReplacingMergeTree") && t.has(offsetColumn) && t.has(deletedColumn) &&
		slices.Equal(arguments[max(len(arguments)-2, 0):], []string{offsetColumn, deletedColumn})
}

// sortedBy returns the names in the sorting key, in the order of the alphabet, and its expressions as they are written.
func (t *table) sortedBy() []string {
	terms := splitList(t.SortingKey)
	if len(terms) == 1 && strings.HasPrefix(terms[0], "(") && strings.HasSuffix(terms[0], ")") { // a single term keeps its brackets
		terms[0] = terms[0][1 : len(terms[0])-1]
	}
	for i, term := range terms {
		if name, rest := cutName(term); rest == "" || rest == " DESC" {
			terms[i] = name
		}
	}
	slices.Sort(terms)
	return terms
}

// showsOffsets reports whether a query of the table tells, with no lag, which records it has.
func (t *table) showsOffsets() bool {
	return t.has(partitionColumn) && t.has(offsetColumn) && (t.Engine == "MergeTree" || t.mode == Mirror && !t.replicated())
}
