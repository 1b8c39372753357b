package record

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/internal/avrowire"
)

// Placeholders are what Debezium writes for a large column that an update has left
// alone, as JSON. Which one depends on the column's type.
type Placeholders []string

// has spares the fields whose size rules them out the trouble of becoming JSON.
func (p Placeholders) has(t *avrowire.Type, value []byte) bool {
	if size := len(p[0]) - 2; len(value) < size || len(value) > 4*size+16 {
		return false
	}
	shown, _ := avroconv.AppendJSON(nil, t, value)
	return slices.Contains(p, string(shown))
}

// Fill gives each field that holds a placeholder the value that it had in the key's
// earlier row, which it asks for only then. It names the fields that had none.
func (p Placeholders) Fill(row Row, earlier func() Row) (filled Row, unknown []string, err error) {
	if row.Schema == nil {
		row.Body, unknown = p.fillJSON(row, earlier)
		return row, unknown, nil
	}
	fields, _ := row.Schema.Split(make([][]byte, 0, 16), row.Body)
	changed := false
	for i, value := range fields {
		f := &row.Schema.Fields[i]
		if !p.has(f.Type, value) {
			continue
		}
		before := earlier()
		if before.Schema == nil || before.Schema.IndexOf(f) < 0 {
			unknown = append(unknown, f.Name)
			continue
		}
		j := before.Schema.IndexOf(f)
		was, body := before.Schema.Fields[j].Type.Branch(before.Schema.Field(before.Body, j))
		var fits bool
		fields[i], _, fits = avroconv.Convert(was, f.Type)(nil, body)
		if !fits {
			return Row{}, nil, fmt.Errorf("field %q has Debezium's placeholder, and its earlier value, of type %v, does not fit the type %v; take a snapshot of the row", f.Name, was, f.Type)
		}
		changed = true
	}
	if changed {
		row.Body = bytes.Join(fields, nil)
	}
	return row, unknown, nil
}

func (p Placeholders) fillJSON(row Row, earlier func() Row) (body []byte, unknown []string) {
	root, from := row.root().json, 0
	if !root.IsObject() {
		return row.Body, nil
	}
	root.ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(p, value.Raw) {
			return true
		}
		if was := member(gjson.ParseBytes(earlier().AppendJSON(nil)), key.Str); was.Exists() {
			body, from = append(append(body, row.Body[from:value.Index]...), was.Raw...), value.Index+len(value.Raw)
		} else {
			unknown = append(unknown, key.Str)
		}
		return true
	})
	if body == nil {
		return row.Body, unknown
	}
	return append(body, row.Body[from:]...), unknown
}
