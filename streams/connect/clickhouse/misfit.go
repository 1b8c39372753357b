package clickhouse

import (
	"errors"
	"fmt"
	"slices"
)

// A misfitError says which part of a column's type cannot hold a value.
type misfitError struct {
	part *dataType
	error
}

// misfit gives the statement after which a column takes the value, and keeps the rest of its type.
func (t *table) misfit(name string, cause error) error {
	c := t.columns[columnNamed(t.columns, name)]
	part := c.dataType
	if e, ok := errors.AsType[misfitError](cause); ok {
		part = e.part
	}
	return fmt.Errorf("column %q: %w; give it a type that fits. Unless it is in one of the table's keys, this always does:\n  ALTER TABLE %s MODIFY COLUMN %s",
		name, cause, quote(t.name), column{name, c.withText(part)}.definition())
}

// withText returns the type with a Nullable(String) in place of one of its parts.
func (t *dataType) withText(part *dataType) *dataType {
	for inner := t; ; inner = inner.parts[0].dataType {
		if inner == part {
			return wrap("Nullable", wrap("String"))
		}
		if inner.family != "Nullable" && inner.family != "LowCardinality" {
			break
		}
	}
	changed := &dataType{t.family, t.arguments, slices.Clone(t.parts)}
	for i, p := range t.parts {
		changed.parts[i].dataType = p.withText(part)
	}
	if t.family == "Map" && changed.parts[0].family == "Nullable" { // a key cannot be
		changed.parts[0].dataType = wrap("String")
	}
	return changed
}
