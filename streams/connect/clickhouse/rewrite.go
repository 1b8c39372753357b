package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A rewrite is a change that an insert from an old view of the table would not survive: a
// column's new name, or in a tuple a field's new name or a new field's default. ClickHouse
// converts tuples by name, so for those the column is copied. Any instance may take each step:
//
//  1. A note says that the table is being rewritten. From then on the guard fails each insert that was made before.
//  2. The inserts that had passed the guard end.
//  3. A copy is added, whose default is the column's converted value. It is written out, and takes the column's place.
//  4. Columns are renamed.
//  5. A note says that the rewrite is over. Until then, no instance makes an insert.

const copyPrefix = "_weir_copy_"

// rewriteUnderWay returns the note of the rewrite that has begun, if any.
func (t *table) rewriteUnderWay() (note, bool) {
	if len(t.notes) == 0 {
		return note{}, false
	}
	last := t.notes[len(t.notes)-1]
	return last, last.Step == rewriting
}

// rewrites counts the steps of all rewrites so far, as the guard does.
func (t *table) rewrites() int { return strings.Count(t.Statement, rewritingMark) }

// A rewriteStep is what comes next for the fields of a schema. It is zero if they need nothing.
type rewriteStep struct {
	writeOut string // the copy that must be materialized first
	clauses  []string
}

func (t *table) nextStep(fields []rows.Column, version int64) rewriteStep {
	for i, place := range match(t.columns, fields) {
		if place < 0 || t.inKey(t.columns[place].name) {
			continue
		}
		c, field, copyName := t.columns[place], fields[i], fmt.Sprint(copyPrefix, i)
		name, copied := quote(c.name), quote(copyName)
		converted, value := t.convert(c.dataType, field.Type, false, name, version)
		switch {
		case t.details[copyName].Kind == "DEFAULT":
			return rewriteStep{copied, []string{"MODIFY COLUMN " + copied + " REMOVE DEFAULT"}}
		case t.has(copyName):
			return rewriteStep{clauses: []string{"DROP COLUMN " + name, "RENAME COLUMN " + copied + " TO " + name}}
		case value != name:
			kept := t.details[c.name]
			return rewriteStep{clauses: []string{fmt.Sprintf("ADD COLUMN %s %v DEFAULT %s COMMENT %s %s AFTER %s", copied, converted, value, literal(kept.Comment), kept.Codec, name)}}
		case c.nameFor(field, version) != c.name:
			return rewriteStep{clauses: []string{"RENAME COLUMN " + name + " TO " + quote(field.Name)}}
		}
	}
	return rewriteStep{}
}

// convert returns a type with the names and the defaulted fields of a schema's, and the expression
// that makes one of a value. That is the value's own expression if there is nothing to convert.
func (t *table) convert(old *dataType, from *rows.Type, optional bool, value string, version int64) (*dataType, string) {
	converted := old.mapParts(func(part *dataType) *dataType { return part })
	switch {
	case old.holdsItemsOf(from):
		item := fmt.Sprint("_weir_item_", len(old.String())) // a type is longer than any within it
		inner, expression := t.convert(old.item(), from.Item, false, item, version)
		converted.parts[len(old.parts)-1].dataType = inner
		if expression != item && old.family == "Map" {
			return converted, fmt.Sprintf("mapFromArrays(mapKeys(%s), arrayMap(%s -> %s, mapValues(%[1]s)))", value, item, expression)
		} else if expression != item {
			return converted, fmt.Sprintf("arrayMap(%s -> %s, %s)", item, expression, value)
		}
	case old.hasFields() && from.Kind == rows.Record:
		optional = optional || from.Nullable
		var elements, nulls []string
		for i, part := range old.parts {
			elements = append(elements, fmt.Sprintf("tupleElement(%s, %d)", value, i+1))
			if part.family == "Nullable" && optional {
				nulls = append(nulls, "isNull("+elements[i]+")")
			}
		}
		before := slices.Clone(elements)
		for i, place := range match(old.parts, from.Fields) {
			field := from.Fields[i]
			if place >= 0 {
				part := &converted.parts[place]
				part.name = part.nameFor(field, version)
				part.dataType, elements[place] = t.convert(part.dataType, field.Type, optional, elements[place], version)
				continue
			}
			added := typeFor(field.Type, optional)
			fill := t.defaultOf(field, added)
			if fill == "" {
				continue
			}
			if len(nulls) > 0 { // a null record is a tuple of nulls, and stays one
				fill = fmt.Sprintf("if(%s, %s, %s)", strings.Join(nulls, " AND "), zeroOf(added), fill)
			}
			converted.parts, elements = append(converted.parts, column{name: field.Name, dataType: added}), append(elements, fill)
		}
		if converted.String() != old.String() || !slices.Equal(elements, before) {
			return converted, "tuple(" + strings.Join(elements, ", ") + ")"
		}
	}
	return old, value
}

// rewrite takes the next step of the rewrite that is under way.
func (t *table) rewrite(ctx context.Context, n note) error {
	fields, err := t.fieldsOf(n)
	if err != nil {
		return err
	}
	fences, err := readFences(ctx, t.server, t.ID)
	if err != nil {
		return err
	}
	if err := awaitInserts(ctx, t.server, t.log, fences); err != nil {
		return err
	}
	next := t.nextStep(fields, n.At)
	if len(next.clauses) == 0 {
		n.Step = rewritten
	}
	if next.writeOut == "" {
		return t.change(ctx, t.alteration(n, next.clauses...))
	}
	return t.change(ctx, "ALTER TABLE "+quote(t.name)+" MATERIALIZE COLUMN "+next.writeOut+" SETTINGS mutations_sync = 2", t.alteration(n, next.clauses...))
}
