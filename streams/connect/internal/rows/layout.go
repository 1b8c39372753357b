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
	// the key has the name of the value's field whose alias it is; in a tombstone it has its own.
	Columns []Column

	// Keys is how many of them are the key's. It is 0 for a record with no key.
	Keys int

	// BareKey says that the key is not a record, so that its column is named KeyColumn.
	BareKey bool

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

// newLayout takes nil for a key or a value that is missing.
func newLayout(key, value *Type) *Layout {
	l := &Layout{Columns: slices.Clone(columnsOf(key, KeyColumn)), BareKey: key != nil && key.Kind != Record, value: columnsOf(value, ValueColumn)}
	l.Keys = len(l.Columns)
	for _, column := range l.value {
		place := slices.IndexFunc(l.Columns[:l.Keys], func(c Column) bool { return c.Name == column.Name })
		if place < 0 {
			place = l.renameKey(column)
		}
		if place < 0 {
			place, l.Columns = len(l.Columns), append(l.Columns, column)
		}
		l.places = append(l.places, place)
	}
	return l
}

// renameKey gives a field's name to the column of the key that it has as an alias, and
// returns its place or -1. A key's schema keeps the old name, so that no key moves.
func (l *Layout) renameKey(field Column) int {
	for place, key := range l.Columns[:l.Keys] {
		taken := slices.ContainsFunc(l.value, func(c Column) bool { return c.Name == key.Name })
		if field.Renames(key) && !taken {
			key.Name, key.AvroName, key.Aliases = field.Name, field.AvroName, withName(field.Aliases, key.Name)
			l.Columns[place] = key
			return place
		}
	}
	return -1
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
