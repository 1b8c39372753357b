package jsonavro

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/internal/suggest"
)

// A fieldError is about a place inside a value.
type fieldError struct {
	path string
	err  error
}

func (e fieldError) Error() string { return fmt.Sprintf("field %.200s: %v", e.path, e.err) }

// within builds the path on the way out, so that a good value pays nothing for it.
func within(step string, err error) error {
	inner, ok := errors.AsType[fieldError](err)
	switch {
	case !ok:
		return fieldError{step, err}
	case strings.HasPrefix(inner.path, "["):
		return fieldError{step + inner.path, inner.err}
	}
	return fieldError{step + "." + inner.path, inner.err}
}

func wrongKind(t *avrowire.Type, v *jsonline.Value) error {
	var options []string
	for _, option := range t.Options() {
		options = append(options, wanted(option, nil))
	}
	if v.Kind == jsonline.Null {
		return fmt.Errorf("the schema does not allow null; give %s", strings.Join(options, ", or "))
	}
	return fmt.Errorf("%.60s is %s; give %s", v.Raw, v.Kind, strings.Join(options, ", or "))
}

// wanted says how a type is written. Refused is a value of the right JSON type, or nil.
func wanted(t *avrowire.Type, refused *jsonline.Value) string {
	switch logical := t.Logical; {
	case logical == "decimal":
		return fmt.Sprintf("a number with at most %d digits before the point and %d after it", t.Precision-t.Scale, t.Scale)
	case logical == "date":
		return `a date such as "2006-01-02"`
	case strings.HasPrefix(logical, "time-"):
		return `a time of day such as "15:04:05", no finer than ` + logical
	case strings.HasPrefix(logical, "timestamp-"):
		return `a time such as "2006-01-02T15:04:05Z", no finer than ` + logical
	case strings.HasPrefix(logical, "local-"):
		return `a time such as "2006-01-02T15:04:05", no finer than ` + logical
	case logical == "uuid":
		return "a UUID in a string"
	case t.Kind == avrowire.Enum && refused != nil:
		return "one of the enum's symbols; " + suggest.Fix(refused.Text, t.Symbols)
	case t.Kind == avrowire.Fixed:
		return fmt.Sprintf("%d bytes in base64", t.Size)
	}
	return plainForms[t.Kind]
}

var plainForms = map[avrowire.Kind]string{
	avrowire.Null: "null", avrowire.Boolean: "true or false",
	avrowire.Int: "a whole number of 32 bits", avrowire.Long: "a whole number of 64 bits",
	avrowire.Float: "a number in a float's range", avrowire.Double: "a number in a double's range",
	avrowire.Bytes: "a string in base64", avrowire.String: "a string", avrowire.Enum: "an enum's symbol in a string",
	avrowire.Array: "an array", avrowire.Map: "an object", avrowire.Record: "an object",
}
