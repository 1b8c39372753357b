package upload

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/suggest"
)

// An entry is a record that has yet to be encoded.
type entry struct {
	line       int
	key, value *jsonline.Value // nil for null
	headers    []kgo.RecordHeader
	time       time.Time
}

// recordMembers are those that package display writes. A partition and an offset say where
// a record was, and have no bearing on where it goes.
var recordMembers = []string{"key", "value", "tombstone", "headers", "time", "partition", "offset"}

func (o *Options) split(line *jsonline.Value) (e entry, err error) {
	switch {
	case line.Kind == jsonline.Array:
		return e, errors.New("it is an array; put each row on one line of its own, as jq -c '.[]' FILE does")
	case line.Kind != jsonline.Object:
		return e, fmt.Errorf(`it is %s; make it an object, such as {"id": 1}`, line.Kind)
	case len(o.Key) == 0:
		return splitRecord(line)
	}
	if !o.Delete {
		e.value = line
	}
	e.key, err = keyOfRow(line, o.Key)
	return e, err
}

// keyOfRow gives one field as it is, and several as an object.
func keyOfRow(row *jsonline.Value, paths []string) (*jsonline.Value, error) {
	key := &jsonline.Value{Kind: jsonline.Object, Raw: []byte("{")}
	for i, path := range paths {
		found, err := find(row, path)
		switch {
		case err != nil && row.Member("key") != nil && row.Member("value") != nil:
			return nil, fmt.Errorf("%w (for lines that have a key and a value, leave --key out)", err)
		case err != nil:
			return nil, err
		case found.Kind == jsonline.Null:
			return nil, fmt.Errorf("the key's field %s is null; give it a value", path)
		case len(paths) == 1:
			return found, nil
		case i > 0:
			key.Raw = append(key.Raw, ',')
		}
		part := *found
		if path != found.Name {
			part.Name = strings.ReplaceAll(path, ".", "_")
		}
		key.Items = append(key.Items, &part)
		key.Raw = append(append(scalar.AppendQuoted(key.Raw, part.Name), ':'), part.Raw...)
	}
	key.Raw = append(key.Raw, '}')
	return key, nil
}

// find takes a dot as a step into an object, unless a field has it in its name.
func find(v *jsonline.Value, path string) (*jsonline.Value, error) {
	if member := v.Member(path); member != nil {
		return member, nil
	}
	first, rest, nested := strings.Cut(path, ".")
	if member := v.Member(first); nested && member != nil {
		return find(member, rest)
	}
	return nil, fmt.Errorf("it has no field %q for --key; %s", first, suggest.Fix(first, v.Names()))
}

func splitRecord(line *jsonline.Value) (e entry, err error) {
	if line.Member("key") == nil || line.Member("value") == nil {
		return e, fmt.Errorf(`it is not of the form {"key": ..., "value": ...}; if it is a row, add --key FIELD, and %s`, suggest.Fix("", line.Names()))
	}
	for _, member := range line.Items {
		switch {
		case !slices.Contains(recordMembers, member.Name):
			err = fmt.Errorf("a record has no %.60q (for a row, add --key FIELD); %s", member.Name, suggest.Fix(member.Name, recordMembers))
		case member.Kind == jsonline.Null:
		case member.Name == "key":
			e.key = member
		case member.Name == "value":
			e.value = member
		case member.Name == "headers":
			e.headers, err = headersOf(member)
		case member.Name == "time":
			e.time, err = member.Scalar().Time()
		}
		if err != nil {
			return e, err
		}
	}
	switch said := line.Member("tombstone"); {
	case said == nil:
	case said.Kind != jsonline.Bool || said.Text == "true" && e.value != nil:
		return e, errors.New(`its "tombstone" does not go with its value; leave that out, and give a null value to delete the key`)
	case said.Text == "false":
		e.value = line.Member("value") // which may be the JSON text null
	}
	return e, nil
}

var errHeaders = errors.New(`its headers are not of the form [{"key": "name", "value": "text"}]; write them so, with "base64" in place of "value" for bytes`)

func headersOf(list *jsonline.Value) (headers []kgo.RecordHeader, err error) {
	if list.Kind != jsonline.Array {
		return nil, errHeaders
	}
	for _, item := range list.Items {
		key, text, encoded := item.Member("key"), item.Member("value"), item.Member("base64")
		if len(item.Items) != 2 || key == nil || key.Kind != jsonline.String {
			return nil, errHeaders
		}
		header := kgo.RecordHeader{Key: key.Text}
		switch {
		case text != nil && text.Kind == jsonline.Null:
		case text != nil && text.Kind == jsonline.String:
			header.Value = []byte(text.Text)
		case encoded != nil && encoded.Kind == jsonline.String:
			if header.Value, err = base64.StdEncoding.DecodeString(encoded.Text); err != nil {
				return nil, errHeaders
			}
		default:
			return nil, errHeaders
		}
		headers = append(headers, header)
	}
	return headers, nil
}
