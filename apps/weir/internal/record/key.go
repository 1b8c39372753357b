package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

// keySizes are those of Java's IntegerSerializer and LongSerializer.
var keySizes = map[string]int{"int": 4, "long": 8}

// readKey returns a key as a row, or as its one value if it is neither Avro nor JSON.
func (s *Schemas) readKey(raw []byte, format string) (row Row, plain *scalar.Value, err error) {
	switch size := keySizes[format]; {
	case size > 0 && len(raw) != size:
		return Row{}, nil, fmt.Errorf("the key has %d bytes, and a key_format of %s has %d", len(raw), format, size)
	case size == 4:
		return Row{}, &scalar.Value{Kind: scalar.Number, Text: strconv.Itoa(int(int32(binary.BigEndian.Uint32(raw))))}, nil
	case size == 8:
		return Row{}, &scalar.Value{Kind: scalar.Number, Text: strconv.FormatInt(int64(binary.BigEndian.Uint64(raw)), 10)}, nil
	case format == "string":
	case Framed(raw):
		if row, err = s.Read(raw); err == nil {
			err = checkKeyText(row)
		}
		return row, nil, err
	case len(raw) > 0 && (raw[0] == '{' || raw[0] == '"'):
		if row, err = s.Read(raw); err == nil {
			return row, nil, checkKeyText(row)
		} else if errors.Is(err, errTooDeep) {
			return Row{}, nil, err
		}
	case !utf8.Valid(raw) || bytes.ContainsFunc(raw, func(r rune) bool { return r < '\t' }):
		return Row{}, nil, fmt.Errorf("the key %.24x is not Avro, JSON or text; set the topic's key_format, or --key-format, to int, long or string", raw)
	}
	return Row{}, &scalar.Value{Kind: scalar.String, Text: string(raw)}, nil
}

// checkKeyText refuses JSON whose strings are not Unicode. Reading or writing them
// replaces what is wrong, so two such keys would become one.
func checkKeyText(key Row) error {
	if key.Schema == nil && !jsontext.Value(key.Body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return fmt.Errorf("the key %.40q is JSON with text that is not Unicode; have its producer write UTF-8", key.Body)
	}
	return nil
}

func keyRoot(row Row) field {
	root := row.root()
	root.json = payload(root.json)
	return root
}

var errNestedKey = errors.New("it holds an array or a map, and a key can only be made of single values")

func keyOf(parts []scalar.Value) (scalar.Key, error) {
	if slices.ContainsFunc(parts, isNested) {
		return "", errNestedKey
	}
	return scalar.KeyOf(parts...), nil
}

// Key reads a record's key, which is not null. The format is a spec.Source's KeyFormat.
// Its parts are in the order in which they were written.
func (s *Schemas) Key(raw []byte, format string) (scalar.Key, error) {
	return s.key(raw, format, &order{})
}

func (s *Schemas) key(raw []byte, format string, o *order) (scalar.Key, error) {
	row, plain, err := s.readKey(raw, format)
	switch {
	case err != nil:
		return "", err
	case plain != nil:
		return scalar.KeyOf(*plain), nil
	}
	parts, err := o.appendParts(make([]scalar.Value, 0, 4), keyRoot(row))
	if err != nil {
		return "", err
	}
	return keyOf(parts)
}

// A KeyShape is how a topic's keys are written: all that a scalar.Key leaves out.
type KeyShape struct {
	Names  []string // of the parts, as paths; one that is "" for a single value
	Schema *Schema  // nil unless they are Avro

	append func(dst []byte, parts []scalar.Value) ([]byte, error)
}

// Append writes a key in the shape.
func (k *KeyShape) Append(dst []byte, key scalar.Key) (_ []byte, err error) {
	parts := key.Parts()
	if len(parts) != len(k.Names) {
		err = fmt.Errorf("it has %d parts, and they have %d", len(parts), len(k.Names))
	} else {
		dst, err = k.append(dst, parts)
	}
	if err != nil {
		return dst, fmt.Errorf("the key %v does not fit the topic's other keys: %w; if all keys now have that form, write to a new topic", key, err)
	}
	return dst, nil
}

// shapeOf takes the shape from an example.
func (s *Schemas) shapeOf(raw []byte, format string) (*KeyShape, error) {
	row, plain, err := s.readKey(raw, format)
	switch {
	case err != nil:
		return nil, err
	case plain != nil:
		return plainShape(keySizes[format]), nil
	case row.Schema != nil:
		return avroShape(row.Schema)
	}

	// The text between the values is kept, so a producer's spacing is too.
	k := &KeyShape{}
	var between [][]byte
	var quoted []bool
	from := 0
	start := len(raw) - len(bytes.TrimLeft(row.Body, " \t\r\n"))
	err = keyRoot(Row{Body: raw[start:]}).leaves("", func(path []byte, leaf field) {
		at := start + leaf.json.Index
		k.Names, quoted = append(k.Names, string(path)), append(quoted, leaf.json.Type == gjson.String)
		between, from = append(between, raw[from:at]), at+len(leaf.json.Raw)
	})
	if err != nil {
		return nil, err
	}
	k.append = func(dst []byte, parts []scalar.Value) ([]byte, error) {
		for i, part := range parts {
			if _, err := part.Rat(); quoted[i] && part.Kind != scalar.Null {
				part.Kind = scalar.String
			} else if err == nil || part.Text == "true" || part.Text == "false" {
				part.Kind = scalar.Number
			}
			dst = part.AppendJSON(append(dst, between[i]...))
		}
		return append(dst, raw[from:]...), nil
	}
	return k, nil
}

func plainShape(size int) *KeyShape {
	return &KeyShape{Names: []string{""}, append: func(dst []byte, parts []scalar.Value) ([]byte, error) {
		if size == 0 {
			return append(dst, parts[0].Text...), nil
		}
		n, err := strconv.ParseInt(parts[0].Text, 10, 8*size)
		return append(dst, binary.BigEndian.AppendUint64(nil, uint64(n))[8-size:]...), err
	}}
}

// Under returns an Avro shape with another schema id, which must be for the same schema.
func (k *KeyShape) Under(id uint32) *KeyShape {
	shape, _ := avroShape(&Schema{Type: k.Schema.Type, ID: id}) // as it has once succeeded
	return shape.InOrder(k.Names)
}

func avroShape(schema *Schema) (*KeyShape, error) {
	k := &KeyShape{Schema: schema}
	var leaves []*avrowire.Type
	before := [][]byte{AppendHeader(nil, schema.ID)} // for each leaf: the indexes of the unions on the way to it
	var visit func(t *avrowire.Type, name string, depth int) error
	visit = func(t *avrowire.Type, name string, depth int) error {
		record := t.Option(avrowire.Record)
		switch {
		case CheckKeySize(len(name), depth, len(leaves)) != nil:
			return fmt.Errorf("the key schema with id %d cannot be used: %w", schema.ID, errLargeKey)
		case t.Option(avrowire.Array) != nil || t.Option(avrowire.Map) != nil:
			return fmt.Errorf("the key schema with id %d cannot be used: %w", schema.ID, errNestedKey)
		case record == nil:
			k.Names, leaves, before = append(k.Names, name), append(leaves, t), append(before, nil)
			return nil
		case t.Kind == avrowire.Union:
			before[len(leaves)] = binary.AppendVarint(before[len(leaves)], int64(slices.Index(t.Branches, record)))
		}
		if name != "" {
			name += "."
		}
		for _, f := range record.Fields {
			if err := visit(f.Type, name+f.Name, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	k.append = func(dst []byte, parts []scalar.Value) (_ []byte, err error) {
		for i := 0; i < len(parts) && err == nil; i++ {
			dst, err = avroconv.AppendScalar(append(dst, before[i]...), leaves[i], parts[i])
		}
		return append(dst, before[len(leaves)]...), err
	}
	return k, visit(schema.Type, "", 0)
}
