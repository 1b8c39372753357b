package jsonline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// MaxDepth is how deep a line's objects and arrays may nest.
const MaxDepth = 100

// A Kind is one of JSON's types, as a message names it.
type Kind string

// The kinds.
const (
	Null   Kind = "null"
	Bool   Kind = "a boolean"
	Number Kind = "a number"
	String Kind = "a string"
	Array  Kind = "an array"
	Object Kind = "an object"
)

// A Value is a line, or a part of one.
type Value struct {
	Kind  Kind
	Name  string   // if it is an object's member
	Raw   []byte   // as it was written
	Text  string   // of a scalar, without quotes
	Items []*Value // an array's, or an object's members
}

// Member returns one of an object's, or nil.
func (v *Value) Member(name string) *Value {
	if v.Kind == Object {
		for _, member := range v.Items {
			if member.Name == name {
				return member
			}
		}
	}
	return nil
}

// Names lists an object's members.
func (v *Value) Names() (names []string) {
	if v.Kind == Object {
		for _, member := range v.Items {
			names = append(names, member.Name)
		}
	}
	return names
}

// Scalar returns the value, which is Nested for an array or an object.
func (v *Value) Scalar() scalar.Value {
	switch v.Kind {
	case Null:
		return scalar.Value{}
	case Bool:
		return scalar.Value{Kind: scalar.Bool, Text: v.Text}
	case Number:
		return scalar.Value{Kind: scalar.Number, Text: v.Text}
	case String:
		return scalar.Value{Kind: scalar.String, Text: v.Text}
	}
	return scalar.Value{Kind: scalar.Nested}
}

const oneALine = "put each row on one line of its own; for an array of rows, jq -c '.[]' FILE does that, and for indented rows, jq -c . FILE"

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep, which is the limit; flatten it", MaxDepth)

// Parse reads one line. It refuses what other readers would fix by losing something: a
// member given twice, and text that is not UTF-8. The value shares the line's memory.
func Parse(line []byte) (*Value, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line))
	v, err := parse(decoder, line)
	if err == nil && int(decoder.InputOffset()) < len(bytes.TrimRight(line, space)) {
		return nil, fmt.Errorf("%.20q follows the value; %s", line[decoder.InputOffset():], oneALine)
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it ends in the middle of a value; " + oneALine)
	case !ok:
		return v, err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, fmt.Errorf("it has the field %.60q twice; remove one", syntax.JSONPointer.LastToken())
	case bytes.IndexByte(line, 0) >= 0 || strings.Contains(syntax.Err.Error(), "UTF-8"):
		return nil, errors.New("it is not in UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark")
	}
	return nil, fmt.Errorf("it is not JSON at byte %d: %w; correct it there (JSON has double quotes, and no comments or trailing commas)", syntax.ByteOffset+1, syntax.Err)
}

func parse(decoder *jsontext.Decoder, line []byte) (*Value, error) {
	start := decoder.InputOffset()
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	v := &Value{}
	switch token.Kind() {
	case '{':
		v.Kind, err = Object, parseItems(decoder, line, v, '}')
	case '[':
		v.Kind, err = Array, parseItems(decoder, line, v, ']')
	case '"':
		v.Kind, v.Text = String, token.String()
	case '0':
		v.Kind, v.Text = Number, token.String()
	case 't', 'f':
		v.Kind, v.Text = Bool, token.String()
	default:
		v.Kind = Null
	}
	v.Raw = bytes.TrimLeft(line[start:decoder.InputOffset()], space+",:")
	return v, err
}

func parseItems(decoder *jsontext.Decoder, line []byte, v *Value, end jsontext.Kind) error {
	if decoder.StackDepth() > MaxDepth {
		return errTooDeep
	}
	for decoder.PeekKind() != end {
		var name string
		if end == '}' {
			token, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		item, err := parse(decoder, line)
		if err != nil {
			return err
		}
		item.Name, v.Items = name, append(v.Items, item)
	}
	_, err := decoder.ReadToken()
	return err
}
