package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// rejection says why no change that the sink may make would let the table take such a row.
func (t *table) rejection(row rows.Row) error {
	for _, c := range row.Columns {
		if fieldNamed(ownColumns, c.Name) >= 0 {
			return fmt.Errorf("it has a field %q, which is the name of a column of the sink's own; rename the field", c.Name)
		}
		if slices.Contains(t.computed, c.Name) {
			return fmt.Errorf("it has a field %q, and table %q computes that column; rename the column, or make its expression a DEFAULT", c.Name, t.name)
		}
	}
	if t.mode != Mirror {
		return nil
	}
	if row.Keys == 0 {
		return errors.New("it has no key, by which a mirror finds its row; give the records keys, or use the mode append")
	}
	if keys := keyNames(row); t.exists() && !slices.Equal(slices.Sorted(slices.Values(keys)), t.sortedBy()) {
		return fmt.Errorf("its key has the fields %q, and table %q is ordered by (%s), so rows would replace the wrong rows; use a table that is ordered by just those fields",
			keys, t.name, t.SortingKey)
	}
	return nil
}

func keyNames(row rows.Row) (names []string) {
	for _, c := range row.Columns[:row.Keys] {
		names = append(names, c.Name)
	}
	return names
}

// changeFor returns the statement after which the table has a place for all of a row, or "" if it has.
func (t *table) changeFor(row rows.Row) string {
	if !t.exists() {
		return t.creation(row)
	}
	var changes []string
	widens := false
	for _, c := range row.Columns {
		if i := columnNamed(t.columns, c.Name); i < 0 {
			changes = append(changes, "ADD COLUMN IF NOT EXISTS "+column{c.Name, typeFor(c.Type, true)}.definition())
		} else if wider := t.columns[i].widened(c.Type); wider.String() != t.columns[i].String() {
			changes, widens = append(changes, "MODIFY COLUMN "+column{c.Name, wider}.definition()), true
		}
	}
	if row.Deleted && !t.has(deletedColumn) {
		changes = append(changes, "ADD COLUMN IF NOT EXISTS "+deletedColumn+" UInt8")
	}
	if widens {
		changes = append(changes, fmt.Sprintf("ADD CONSTRAINT %s%d CHECK 1", wideningMark, t.widenings()+1))
	}
	if len(changes) == 0 {
		return ""
	}
	return "ALTER TABLE " + quote(t.name) + " " + strings.Join(changes, ", ")
}

// MODIFY COLUMN names all of a tuple's fields, so from an instance with an old view of
// the table it would drop those that another has added since, with their data. A numbered
// constraint in the same statement makes it a compare-and-set: the name can be taken only once.
const wideningMark = "weir_widened_"

var wideningMarks = regexp.MustCompile(`CONSTRAINT ` + wideningMark + `([0-9]{1,9}) `)

func (t *table) widenings() (last int) {
	for _, match := range wideningMarks.FindAllStringSubmatch(t.Statement, -1) {
		n, _ := strconv.Atoi(match[1]) // it has just matched
		last = max(last, n)
	}
	return last
}

func (t *table) creation(row rows.Row) string {
	var columns, keys []string
	// Without these the server acknowledges an insert, and ends a merge, before its part is on the disk.
	settings := "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, "
	if t.server.replicates() {
		settings += "replicated_deduplication_window = " + window
	} else {
		settings += "non_replicated_deduplication_window = " + window
	}
	for _, c := range row.Columns {
		columns = append(columns, column{c.Name, typeFor(c.Type, false)}.definition())
	}
	engine, order := "MergeTree", partitionColumn+", "+offsetColumn
	if t.mode == Mirror {
		for _, name := range keyNames(row) {
			keys = append(keys, quote(name))
		}
		engine, order, settings = mirrorEngine, strings.Join(keys, ", "), settings+", allow_nullable_key = 1"
	}
	columns = append(columns,
		partitionColumn+" Int32", offsetColumn+" Int64 CODEC(Delta, LZ4)", timestampColumn+" DateTime64(3, 'UTC') CODEC(Delta, LZ4)", deletedColumn+" UInt8")
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = %s ORDER BY (%s) SETTINGS %s", quote(t.name), strings.Join(columns, ", "), t.server.engine(engine), order, settings)
}

// change runs a statement of changeFor. Another instance may have got in first, so ask that again afterwards.
func (t *table) change(ctx context.Context, statement string) error {
	before := t.description
	err := t.server.exec(ctx, statement, nil)
	if outrun := codeOf(err) == illegalColumn && strings.Contains(err.Error(), wideningMark); err != nil && !outrun {
		return fmt.Errorf("cannot give table %q the topic's columns: %w\nThe statement was:\n  %s", t.name, err, statement)
	}
	if err == nil {
		t.log.Info("changed the table", "statement", statement)
	}
	if err := t.refresh(ctx); err != nil {
		return err
	}
	if t.description == before {
		return retry.Later(fmt.Errorf("table %q does not show the effect of: %s", t.name, statement))
	}
	return nil
}

// A mismatchError says which part of a column's type cannot hold a value.
type mismatchError struct {
	part *dataType
	error
}

// mismatch gives the statement after which a column takes the value, and keeps the rest of its type.
func (t *table) mismatch(name string, cause error) error {
	c := t.columns[columnNamed(t.columns, name)]
	part := c.dataType
	if e, ok := errors.AsType[mismatchError](cause); ok {
		part = e.part
	}
	return fmt.Errorf("column %q: %w; give it a type that fits. Unless it is in one of the table's keys, this always does:\n  ALTER TABLE %s MODIFY COLUMN %s",
		name, cause, quote(t.name), column{name, c.withText(part)}.definition())
}
