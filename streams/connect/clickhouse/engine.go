package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	noID = "00000000-0000-0000-0000-000000000000"

	// window is how many inserts a table that the sink creates remembers.
	window = 10000

	// Without fsyncSettings the server acknowledges an insert, and ends a merge, before its part is on the disk.
	fsyncSettings = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"

	mirrorEngine = "ReplacingMergeTree(" + versionColumn + ", " + deletedColumn + ")"
)

func windowSetting(replicated bool) string {
	if replicated {
		return "replicated_deduplication_window"
	}
	return "non_replicated_deduplication_window"
}

var numberSetting = regexp.MustCompile(`\b(\w+) = '?([0-9]+|true)`)

// setting returns one that the table's definition gives, or else a default.
func (t *table) setting(name string, byDefault int64) int64 {
	for _, match := range numberSetting.FindAllStringSubmatch(t.Clauses, -1) {
		if match[1] == name {
			n, _ := strconv.ParseInt(strings.Replace(match[2], "true", "1", 1), 10, 64) // one that is too large reads as the largest
			return n
		}
	}
	return byDefault
}

// window returns how many inserts the table remembers. That of a replicated one is at least what servers have had as their default.
func (t *table) window() int64 {
	if t.replicated() {
		return t.setting(windowSetting(true), 100)
	}
	return t.setting(windowSetting(false), 0)
}

// durable reports whether a power cut leaves the table all that the server has acknowledged.
func (t *table) durable() bool {
	return t.replicated() || t.setting("fsync_after_insert", 0) > 0 && t.setting("fsync_part_directory", 0) > 0
}

// check refuses a table on which the protocol would not hold.
func (t *table) check() error {
	switch {
	case !strings.HasSuffix(t.Engine, "MergeTree"):
		return fmt.Errorf("table %q has the engine %s, which cannot tell a repeated insert from a new one; write to a table of the MergeTree family", t.name, t.Engine)
	case t.ID == noID:
		return t.withoutID()
	case t.server.replicates() && !t.replicated():
		return fmt.Errorf("table %q has the engine %s in a Replicated database, so only one replica would have its rows; make it with the engine Replicated%[2]s, or drop it and let the sink create it; then %s",
			t.name, t.Engine, startOver(t.app))
	case t.window() == 0:
		return fmt.Errorf("table %q does not remember its inserts, so one that is repeated would double rows. Run:\n  ALTER TABLE %s MODIFY SETTING %s = %d",
			t.name, quote(t.name), windowSetting(t.replicated()), window)
	case t.mode != Mirror:
		return nil
	case !t.has(offsetColumn) || !t.has(deletedColumn) || !t.has(t.versionedBy()):
		return fmt.Errorf("table %q cannot mirror a topic; make it with the columns %s Int64, %s Int64 and %s UInt8, ENGINE = %s and ORDER BY the key's fields, or drop it and let the sink create it",
			t.name, versionColumn, offsetColumn, deletedColumn, mirrorEngine)
	}
	return t.checkExpiry()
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

// refillable is false for a replica that is appended to: the rows that it lacks may be on their way from another.
func (t *table) refillable() bool { return t.mode == Mirror || !t.replicated() }

// versionedBy returns the column by which the engine of a mirror finds a key's last row, or "" for another engine.
func (t *table) versionedBy() string {
	inside, ok := strings.CutPrefix(t.Clauses, t.Engine+"(")
	arguments := splitList(inside) // those of replication come first
	for _, name := range []string{versionColumn, offsetColumn} {
		if ok && strings.HasSuffix(t.Engine, "ReplacingMergeTree") && slices.Equal(arguments[max(len(arguments)-2, 0):], []string{name, deletedColumn}) {
			return name
		}
	}
	return ""
}

// inKey reports whether the table is sorted or partitioned by a column, which can then be neither renamed nor retyped.
func (t *table) inKey(name string) bool {
	return slices.Contains(namesIn(t.SortingKey+" "+t.PartitionKey), name)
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

// keepsEachRow reports whether the engine leaves a record's row as it is, for as long as the mode needs it.
func (t *table) keepsEachRow() bool {
	return t.mode == Mirror || slices.Contains([]string{"MergeTree", "ReplicatedMergeTree", "SharedMergeTree"}, t.Engine)
}

// keepsRecords reports whether the table can be compared with its topic.
func (t *table) keepsRecords() bool { return t.keepsEachRow() && !t.cancelsRows() }

// showsOffsets reports whether a query of the table tells which records it has.
func (t *table) showsOffsets() bool {
	return t.has(partitionColumn) && t.has(offsetColumn) && t.keepsEachRow()
}

// shedsRows reports whether whole parts may go in the ordinary course.
func (t *table) shedsRows() bool { return len(t.expiries()) > 0 || t.cancelsRows() }

// cancelsRows reports whether a merge may leave nothing of rows that have not expired.
func (t *table) cancelsRows() bool {
	return strings.Contains(t.Engine, "Collapsing") || strings.Contains(t.Engine, "Summing") || slices.ContainsFunc(t.expiries(), groups)
}

// adopt gives a table that the sink did not create, or that an earlier weir did, what an audit
// needs. Columns are added only before the first insert, since earlier rows would lack their offsets.
func (t *table) adopt(ctx context.Context, written bool) error {
	var changes []string
	if !written && t.keepsEachRow() && t.details[partitionColumn].Name == "" {
		changes = append(changes, "ADD COLUMN IF NOT EXISTS "+partitionColumn+" Int32 MATERIALIZED -1")
	}
	if !written && t.keepsEachRow() && t.details[offsetColumn].Name == "" {
		changes = append(changes, "ADD COLUMN IF NOT EXISTS "+offsetColumn+" Int64 MATERIALIZED -1 CODEC(Delta, LZ4)")
	}
	if t.mode == Mirror && !t.durable() {
		changes = append(changes, "MODIFY SETTING "+fsyncSettings)
	}
	for _, change := range changes {
		statement := "ALTER TABLE " + quote(t.name) + " " + change
		switch err := t.server.exec(ctx, statement); {
		case codeOf(err) == accessDenied:
			t.log.Warn("may not change the table, and so will recover less easily from a crash", "statement", statement)
		case err != nil:
			return fmt.Errorf("cannot change table %q: %w\nThe statement was:\n  %s", t.name, err, statement)
		default:
			t.log.Info("changed the table", "statement", statement)
		}
	}
	return t.refresh(ctx)
}
