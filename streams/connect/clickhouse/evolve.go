package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// rejection says why no change that the sink may make would let the table take such a row.
func (t *table) rejection(row rows.Row) error {
	places := match(t.columns, row.Columns)
	var keys []string
	for i, c := range row.Columns {
		name := c.Name
		if places[i] >= 0 {
			name = t.columns[places[i]].name
		}
		if t.owns(name) {
			return fmt.Errorf("it has a field %q, which is the name of a column of the sink's own; rename the field", c.Name)
		}
		if t.computes(name) {
			return fmt.Errorf("it has a field %q, and table %q computes that column; rename the column, or make its expression a DEFAULT", c.Name, t.name)
		}
		if i < row.Keys {
			keys = append(keys, name)
		}
	}
	if t.mode != Mirror {
		return nil
	}
	if row.Keys == 0 {
		return errors.New("it has no key, by which a mirror finds its row; give the records keys, or use the mode append")
	}
	if t.exists() && !slices.Equal(slices.Sorted(slices.Values(keys)), t.sortedBy()) {
		return fmt.Errorf("its key has the fields %q, and table %q is ordered by (%s), so rows would replace the wrong rows; use a table that is ordered by just those fields",
			keys, t.name, t.SortingKey)
	}
	return nil
}

// changeFor returns the next statement on the way to a table that fits a row, or "" if this one does.
func (t *table) changeFor(row rows.Row, n note) (string, error) {
	if !t.exists() {
		return t.creation(row, n), nil
	}
	fields, err := t.fieldsOf(n)
	if err != nil {
		return "", err
	}
	if len(t.nextStep(fields, n.At).clauses) > 0 {
		n.Step = rewriting
		return t.alteration(n), nil
	}
	var clauses []string
	modify := func(c column, wider *dataType) {
		if wider.String() != c.String() {
			clauses = append(clauses, "MODIFY COLUMN "+quote(c.name)+" "+wider.String())
		}
	}
	places := match(t.columns, row.Columns)
	for i, field := range row.Columns {
		if places[i] < 0 {
			clauses, n.Added = append(clauses, "ADD COLUMN IF NOT EXISTS "+t.definition(field, true)), append(n.Added, field.Name)
			continue
		}
		c := t.columns[places[i]]
		modify(c, widener{n.Schema, t.made(c) && !c.keepsTypeFor(field), t.mode == Mirror}.widen(c.dataType, field.Type, false))
		// ClickHouse renames no column of a key, so that gets its new name as a second one.
		if t.inKey(c.name) && c.isAliasOf(field) && !t.computes(field.Name) {
			clauses = append(clauses, fmt.Sprintf("ADD COLUMN IF NOT EXISTS %s %v ALIAS %s", quote(field.Name), c.dataType, quote(c.name)))
		}
	}
	for place, c := range t.columns {
		if !slices.Contains(places, place) {
			modify(c, widener{n.Schema, t.made(c), t.mode == Mirror}.vacate(c))
		}
	}
	if row.Deleted && !t.has(deletedColumn) {
		return "ALTER TABLE " + quote(t.name) + " ADD COLUMN IF NOT EXISTS " + deletedColumn + " UInt8", nil
	}
	if len(clauses) == 0 {
		return "", nil
	}
	return t.alteration(n, clauses...), nil
}

func (t *table) alteration(n note, clauses ...string) string {
	return "ALTER TABLE " + quote(t.name) + " " + strings.Join(append(clauses, "ADD "+t.constraint(n)), ", ")
}

// definition is that of a new column. It is optional if the table has rows that lack it.
func (t *table) definition(field rows.Column, optional bool) string {
	c := column{name: field.Name, dataType: typeFor(field.Type, false)}
	if fill := t.defaultOf(field, c.dataType); fill != "" {
		return c.definition() + " DEFAULT " + fill
	}
	c.dataType = typeFor(field.Type, optional)
	return c.definition()
}

// created reports whether the sink made the table. It knows its own by a codec.
func (t *table) created() bool {
	return strings.HasPrefix(t.details[timestampColumn].Codec, "CODEC(Delta") && strings.HasPrefix(t.details[offsetColumn].Codec, "CODEC(Delta")
}

// made reports whether a column's type is the sink's to change.
func (t *table) made(c column) bool {
	added := func(p pastField) bool { return slices.Contains(p.Added, p.Name) }
	return !t.inKey(c.name) && (t.created() || slices.ContainsFunc(c.past, added))
}

// keepsTypeFor reports whether a column that is too narrow for a field was made so by hand.
func (c column) keepsTypeFor(field rows.Column) bool {
	if len(c.past) == 0 {
		return field.Type.SQL == "numeric" && c.present().family == "Decimal"
	}
	wanted := typeFor(field.Type, false).String()
	return slices.ContainsFunc(c.past, func(p pastField) bool { return p.Step == "" && typeFor(p.Type, false).String() == wanted })
}

func (t *table) creation(row rows.Row, n note) string {
	var columns, keys []string
	for i, field := range row.Columns {
		if t.mode == Mirror && i < row.Keys {
			keys = append(keys, quote(field.Name))
			if field.Type.Kind == rows.Int32 { // a key's column can never be widened
				field.Type = &rows.Type{Kind: rows.Int64, Nullable: field.Type.Nullable}
			}
		}
		columns = append(columns, t.definition(field, false))
	}
	columns = append(columns,
		partitionColumn+" Int32", offsetColumn+" Int64 CODEC(Delta, LZ4)", timestampColumn+" DateTime64(3, 'UTC') CODEC(Delta, LZ4)", deletedColumn+" UInt8")
	engine, order, settings := "MergeTree", partitionColumn+", "+offsetColumn, fmt.Sprintf("%s = %d, %s", windowSetting(t.server.replicates()), window, fsyncSettings)
	if t.mode == Mirror {
		columns = append(columns, versionColumn+" Int64 MATERIALIZED 0 CODEC(Delta, LZ4)")
		engine, order, settings = mirrorEngine, strings.Join(keys, ", "), settings+", allow_nullable_key = 1"
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s, %s) ENGINE = %s ORDER BY (%s) SETTINGS %s",
		quote(t.name), strings.Join(columns, ", "), t.constraint(n), t.server.engine(engine), order, settings)
}

// change runs the statements of one change. Another instance may have got in first, so ask what is needed again afterwards.
func (t *table) change(ctx context.Context, statements ...string) error {
	before := t.description
	var statement string
	var refusal error
	for _, statement = range statements {
		if refusal = t.server.exec(ctx, statement); refusal != nil {
			break
		}
		t.log.Info("changed the table", "statement", statement)
	}
	if err := t.refresh(ctx); err != nil {
		return err
	}
	switch {
	case t.description != before && !retry.Transient(refusal):
		return nil
	case refusal != nil:
		return fmt.Errorf("cannot give table %q the topic's columns: %w\nIf a view or an index uses the column, drop that until the sink has made the change. The statement was:\n  %s", t.name, refusal, statement)
	}
	return retry.Later(fmt.Errorf("table %q does not show the effect of: %s", t.name, statement))
}

// A mismatchError says which part of a column's type cannot hold a value.
type mismatchError struct {
	part *dataType
	from *rows.Type // nil if the sink can write nothing there
	error
}

// A misfitError has the column as it would take the value.
type misfitError struct {
	fit column
	error
}

func (e misfitError) Unwrap() error { return e.error }

// mismatch gives the statement after which a column takes the value, and keeps the rest of its type.
func (t *table) mismatch(name string, cause error) error {
	c := t.columns[columnNamed(t.columns, name)]
	part, fit := c.dataType, wrap("String")
	if e, ok := errors.AsType[mismatchError](cause); ok {
		part = e.part
		if e.from != nil && !errors.Is(e.error, errNull) {
			fit = common(part, typeFor(e.from, false).present())
			if t.owns(name) { // an audit and a TTL compute with it
				fit = typeFor(e.from, false)
			}
		}
	}
	if fit.String() == part.String() {
		fit = wrap("String")
	}
	if t.mode == Mirror && t.inKey(name) {
		statement := strings.Replace(strings.TrimPrefix(t.Statement, "CREATE"), quote(name)+" "+c.String(), quote(name)+" "+fit.String(), 1)
		return fmt.Errorf("column %q: %w, and the type of a key's column cannot change. Replace the table as below, and %s:\n  REPLACE%s", name, cause, startOver(t.app), statement)
	}
	advised := column{name: name, dataType: c.with(part, fit.nullable())}
	return misfitError{advised, fmt.Errorf("column %q: %w; give it a type that fits. Unless it is in one of the table's keys, this does:\n  ALTER TABLE %s MODIFY COLUMN %s",
		name, cause, quote(t.name), advised.definition())}
}
