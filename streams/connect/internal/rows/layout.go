package rows

import "slices"

// The names of the one column that a key or a value gives if it is not a record.
const (
	KeyColumn   = "record_key"
	ValueColumn = "record_value"
)

// A Layout is the columns that a key's schema and a value's give together. It never
// changes, and a Decoder has one for each pair of schemas, so its address may key a map.
type Layout struct {
	// Columns has the key's, and then those of the value that the key lacks. A field of
	// the key has the name of the value's field whose alias it is; in a tombstone it has its own,
	// unless the reader's schema renames it.
	Columns []Column

	// Keys is how many of them are the key's. It is 0 for a record with no key.
	Keys int

	// BareKey says that the key is not a record, so that its column is named KeyColumn.
	BareKey bool

	// Schema is the id of the value's schema, or 0 if there is no value.
	Schema uint32

	// places says which column each of the value's is.
	places []int
	value  []Column
}

// A Row is what one Kafka record says.
type Row struct {
	*Layout

	// Values has one for each of the Columns.
	Values []Value

	// Deleted is set for a tombstone, whose layout has only the key's columns.
	Deleted bool
}

// nowhere is the place of a value's field that has a key column's name, and is not that column.
const nowhere = -1

// newLayout takes nil for a key, a value or a reader that is missing.
func newLayout(key, value, reader *Type) *Layout {
	keys := columnsOf(key, KeyColumn)
	l := &Layout{Columns: slices.Clone(keys), Keys: len(keys), BareKey: key != nil && key.Kind != Record, value: columnsOf(value, ValueColumn)}
	for place, key := range keys {
		l.Columns[place] = renameKey(renameKey(key, l.value), columnsOf(reader, ValueColumn))
	}
	for i, column := range l.value {
		named := func(c Column) bool { return c.Name == column.Name }
		place, renamed := slices.IndexFunc(keys, named), slices.IndexFunc(l.Columns[:l.Keys], named)
		switch {
		case place < 0 && renamed < 0:
			place, l.Columns = len(l.Columns), append(l.Columns, column)
		case i >= value.written(): // a default
			place = nowhere
		case place < 0 && !Has(l.value, keys[renamed].Name):
			place = renamed
		}
		l.places = append(l.places, place)
	}
	return l
}

// renameKey gives a column of the key the name of the field that has it as an alias, if
// there is one. A key's schema keeps the old name, so that no key moves.
func renameKey(key Column, fields []Column) Column {
	i := slices.IndexFunc(fields, func(field Column) bool { return field.Renames(key) })
	if i >= 0 && !Has(fields, key.Name) {
		key.Name, key.AvroName, key.Aliases = fields[i].Name, fields[i].AvroName, withName(fields[i].Aliases, key.Name)
	}
	return key
}

func withName(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(slices.Clip(names), name)
}

func columnsOf(t *Type, bareName string) []Column {
	switch {
	case t == nil:
		return nil
	case t.Kind == Record:
		return t.Fields
	}
	return []Column{{Name: bareName, AvroName: bareName, Type: t}}
}
