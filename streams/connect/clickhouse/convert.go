package clickhouse

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A put adds a value to a vector, exactly. After an error the vector is of no more use.
//
// The sink converts to the table's own types because the server's casts wrap, clamp and
// turn null into zero, all in silence.
type put func(*rows.Value) error

// A converter makes puts.
type converter struct {
	wideTimes bool
	schema    uint32 // of the record
}

func (c converter) holds(t *dataType, from *rows.Type, x *rows.Value) bool {
	v, err := newVector(t)
	if err != nil {
		return false
	}
	put, err := c.into(v, from)
	return err == nil && put(x) == nil
}

// absent returns what adds a row to a column for which the record's schema has no field.
// If the schema is from before the field, that is the field's default.
func (c converter) absent(v *vector, of column) func() {
	field := of.defaulted()
	if field == nil || c.schema == 0 || of.droppedBy(c.schema) || !c.holds(of.dataType, field.Type, field.Default) {
		return v.skip
	}
	put, _ := c.into(v, field.Type) // neither fails, since the type holds the value
	return func() { _ = put(field.Default) }
}

var errNull = errors.New("it is null, and the type is not Nullable")

func (c converter) into(v *vector, from *rows.Type) (put, error) {
	switch {
	case v.family == "Nullable":
		present, err := c.into(v.inner[0], from)
		return func(x *rows.Value) error {
			if x.Null {
				v.skip()
				return nil
			}
			v.data = append(v.data, 0)
			return present(x)
		}, err
	case v.family == "Array" && from.Kind == rows.Array:
		return c.items(v, from.Item)
	case v.family == "Map" && from.Kind == rows.Map:
		return c.items(v, &rows.Type{Kind: rows.String}, from.Item)
	case v.family == "Tuple" && from.Kind == rows.Record:
		return c.fields(v, from)
	}
	present := c.scalar(v, from)
	if present == nil {
		return nil, mismatchError{v.dataType, from, fmt.Errorf("a %v cannot hold a %v", v.dataType, from)}
	}
	return func(x *rows.Value) error {
		if x.Null {
			return mismatchError{v.dataType, from, errNull}
		}
		return present(x)
	}, nil
}

// items serves an array, or a map with its keys and values in turn. Neither can be null, so a null is empty.
func (c converter) items(v *vector, from ...*rows.Type) (_ put, err error) {
	puts := make([]put, len(from))
	for i := range puts {
		if puts[i], err = c.into(v.inner[i], from[i]); err != nil {
			return nil, err
		}
	}
	return func(x *rows.Value) error {
		v.endRow(len(x.Items) / len(puts))
		for i := range x.Items {
			if err := puts[i%len(puts)](&x.Items[i]); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// fields goes by name. A null record is a null in each of its fields.
func (c converter) fields(v *vector, from *rows.Type) (_ put, err error) {
	puts := make([]put, len(from.Fields))
	places := match(v.parts, from.Fields)
	for i, field := range from.Fields {
		place := places[i]
		if place < 0 {
			return nil, fmt.Errorf("the tuple has no field %q", field.Name)
		}
		if puts[i], err = c.into(v.inner[place], field.Type); err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	var lacking []*vector
	var fills []func()
	for i, part := range v.parts {
		if !slices.Contains(places, i) {
			lacking, fills = append(lacking, v.inner[i]), append(fills, c.absent(v.inner[i], part))
		}
	}
	return func(x *rows.Value) error {
		for i, put := range puts {
			item := x
			if !x.Null {
				item = &x.Items[i]
			}
			if err := put(item); err != nil {
				return fmt.Errorf("field %q: %w", from.Fields[i].Name, err)
			}
		}
		for i, inner := range lacking {
			if x.Null {
				inner.skip()
			} else {
				fills[i]()
			}
		}
		return nil
	}, nil
}
