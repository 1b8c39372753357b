package clickhouse

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A row need not be what the sink would write today. It was written in the type that its column had then,
// with the defaults of that time, and the server has cast it since: an array that has become a String is
// in the server's syntax and not in JSON. Nothing says when that was, but the notes give all the types. So
// the comparison encodes the record in each, has the server repeat the casts, and accepts any of the results.

// A formerType is one that a column may have had.
type formerType struct {
	*dataType
	cast string // converts formerValue to the last type that is known
}

const formerValue = "_weir_former"

// then adds a conversion, which may name formerValue many times.
func (f *formerType) then(value string, to *dataType) {
	f.cast = fmt.Sprintf("arrayMap(%s -> CAST(%s, %s), [%s])[1]", formerValue, value, literal(to.String()), f.cast)
}

// formerTypes repeats the changes that the sink has made to a column. It adds the types of the
// fields that go there, from which someone may have changed it by hand. All allow nulls, so no cast fails on one.
func (t *table) formerTypes(c column, fields []*rows.Type) []formerType {
	var types, direct []formerType
	present := c.sent().withNulls()
	for i, p := range slices.Backward(c.past) {
		if i+1 < len(c.past) && reflect.DeepEqual(p.Column, c.past[i+1].Column) {
			continue
		}
		fields = append(fields, p.Type)
		if !t.made(c) {
			direct = append(direct, formerType{present.withPast(c.past[i:]), formerValue})
			continue
		}
		next := typeFor(p.Type, false).withNulls()
		if len(types) > 0 {
			converted, value := t.convert(types[len(types)-1].dataType, p.Type, false, formerValue, p.At)
			next = widener{retypes: true}.widen(converted, p.Type, false).withNulls()
			for j := range types {
				types[j].then("CAST("+value+", "+literal(converted.withNulls().String())+")", next)
			}
		}
		types = append(types, formerType{next.withPast(c.past[i:]), formerValue})
	}
	if len(types) > 0 && types[len(types)-1].castsTo(present) {
		for i := range types {
			types[i].then(formerValue, present)
		}
	}
	for _, field := range fields {
		if field.Kind == rows.Float32 {
			field = &rows.Type{Kind: rows.Float64}
			direct = append(direct, formerType{wrap("Float32").nullable(), formerValue})
		}
		own := typeFor(field, false).withNulls()
		if !slices.ContainsFunc(direct, func(f formerType) bool { return f.String() == own.String() }) {
			direct = append(direct, formerType{own, formerValue})
		}
	}
	for i, f := range direct {
		if f.castsTo(present) {
			direct[i].then(formerValue, present)
		}
	}
	return append(types, direct...)
}

// withNulls returns the type with each plain part Nullable, apart from a map's keys.
func (t *dataType) withNulls() *dataType {
	if len(t.present().parts) == 0 {
		return t.nullable()
	}
	loose := t.mapParts((*dataType).withNulls)
	if t.family == "Map" {
		loose.parts[0] = t.parts[0]
	}
	return loose
}

// withPast returns a copy of the type whose tuples know only some of their column's past fields.
func (t *dataType) withPast(past []pastField) *dataType {
	copied := parseType(t.String())
	for _, p := range past {
		remember([]column{{name: p.Name, dataType: copied}}, []rows.Column{p.Column}, p.note)
	}
	return copied
}

// castsTo reports whether the server casts the type to another with no part left out.
func (t *dataType) castsTo(other *dataType) bool {
	from, to := t.present(), other.present()
	switch {
	case to.family == "String", len(from.parts) == 0 && from.family == to.family:
		return true
	case len(from.parts) == 0:
		return len(to.parts) == 0 && common(from, to).family != "String"
	case from.family != to.family:
		return false
	case !from.hasFields():
		return from.item().castsTo(to.item())
	}
	return !slices.ContainsFunc(from.parts, func(part column) bool {
		place := columnNamed(to.parts, part.name)
		return place < 0 || !part.castsTo(to.parts[place].dataType)
	})
}

// hasFormerForms reports whether a field's value, in a column of this type, depends on when it was written by more than plainText removes.
func (t *dataType) hasFormerForms(field *rows.Type) bool {
	t = t.sent().present()
	switch {
	case t.holdsItemsOf(field):
		return t.item().hasFormerForms(field.Item)
	case t.hasFields() && field.Kind == rows.Record:
		places := match(t.parts, field.Fields)
		for place, part := range t.parts {
			i := slices.Index(places, place)
			if i < 0 && part.hasFormerFillers() || i >= 0 && part.hasFormerForms(field.Fields[i].Type) {
				return true
			}
		}
		return false
	}
	return t.family == "String" && typeFor(field, false).present().family != "String"
}

// hasFieldsBeside reports whether the type has a tuple that a field's value may leave partly empty. The zero or null
// there is that of the time when the row was written.
func (t *dataType) hasFieldsBeside(field *rows.Type) bool {
	t = t.sent().present()
	if t.holdsItemsOf(field) {
		return t.item().hasFieldsBeside(field.Item)
	}
	return t.hasFields() && typeFor(field, false).present().String() != t.String()
}

// hasFormerFillers is hasFormerForms for what a record gets that lacks the column's field: a default, or an empty value.
func (c column) hasFormerFillers() bool {
	return slices.ContainsFunc(c.past, func(p pastField) bool { return hasDefault(p.Column) || c.hasFormerForms(p.Type) })
}

// formerPlaces returns, for each field, the place of a renamed column that had its name before another
// did, or -1. The field's value is in the one or the other, by when the record was written.
func formerPlaces(columns []column, fields []rows.Column) []int {
	places, former := match(columns, fields), slices.Repeat([]int{-1}, len(fields))
	for place, c := range columns {
		if i := slices.IndexFunc(fields, c.wasNamedAs); i >= 0 && !slices.Contains(places, place) {
			former[i] = place
		}
	}
	return former
}

// A candidate is a value that a record may have given a column. It has no type if that is the empty value.
type candidate struct {
	record *kgo.Record
	schema uint32
	field  *rows.Type
	value  *rows.Value
}

// candidates returns each record's value for a column, and all the defaults if the column may have got none.
func (c *comparer) candidates(records []*kgo.Record, of column) (all []candidate, err error) {
	defaults := slices.DeleteFunc(slices.Clone(of.past), func(p pastField) bool { return !hasDefault(p.Column) })
	defaults = slices.CompactFunc(defaults, func(a, b pastField) bool { return reflect.DeepEqual(a.Column, b.Column) })
	place := columnNamed(c.table.columns, of.name)
	type places struct{ present, former []int }
	layouts := map[*rows.Layout]places{}
	for _, r := range records {
		row, err := c.partition.decoder.Decode(r.Key, r.Value)
		if err != nil {
			return nil, err
		}
		to, known := layouts[row.Layout]
		if !known {
			to = places{match(c.table.columns, row.Columns), formerPlaces(c.table.columns, row.Columns)}
			layouts[row.Layout] = to
		}
		if i := max(slices.Index(to.present, place), slices.Index(to.former, place)); i >= 0 {
			all = append(all, candidate{r, schemaOf(r, row), row.Columns[i].Type, &row.Values[i]})
			if to.former[i] < 0 {
				continue
			}
		}
		all = append(all, candidate{record: r})
		for _, p := range defaults {
			all = append(all, candidate{r, p.Schema, p.Type, p.Default})
		}
	}
	return all, nil
}

// formerForms returns, by offset, the hashes of all that a column may have for some records.
func (c *comparer) formerForms(ctx context.Context, records []*kgo.Record, of column) (map[int64][]uint64, error) {
	defer c.partition.decoder.Release()
	candidates, err := c.candidates(records, of)
	if err != nil {
		return nil, err
	}
	var fields []*rows.Type
	for _, each := range candidates {
		if each.field != nil && !slices.Contains(fields, each.field) {
			fields = append(fields, each.field)
		}
	}
	var selects []string
	for _, former := range c.table.formerTypes(of, fields) {
		b, held, err := c.encodeAs(former.dataType, candidates)
		if err != nil {
			return nil, err
		} else if len(held) > 0 {
			selects = append(selects, "SELECT "+textOf(former.cast)+" AS _weir_text, _weir_row FROM "+b.sent(held))
		}
	}
	forms := map[int64][]uint64{}
	if len(selects) == 0 {
		return forms, nil
	}
	prints, err := c.fingerprints(ctx, "", "("+strings.Join(selects, " UNION ALL ")+")", "offset", "_weir_row", "hash", formHash("_weir_text"))
	for _, form := range prints {
		forms[form.Offset] = append(forms[form.Offset], form.Hash)
	}
	return forms, err
}

// encodeAs makes a block of the candidates that a type holds, and returns the record of each row.
func (c *comparer) encodeAs(t *dataType, candidates []candidate) (b *block, held []*kgo.Record, err error) {
	b = &block{}
	if _, err := b.include(column{name: formerValue, dataType: t}); err != nil {
		return nil, nil, err
	}
	for _, each := range candidates {
		to := converter{c.table.server.wideTimes, each.schema}
		switch {
		case each.field == nil:
			b.vectors[0].skip()
		case to.holds(t, each.field, each.value):
			put, _ := to.into(b.vectors[0], each.field) // neither fails, since the type holds the value
			_ = put(each.value)
		default:
			continue
		}
		held = append(held, each.record)
	}
	return b, held, nil
}
