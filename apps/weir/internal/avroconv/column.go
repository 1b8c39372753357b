package avroconv

import (
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

// IsTable reports whether a type is that of a table's rows, as weir's source writes them.
// A join's output has its parent's name, but no table has a record within it.
func IsTable(t *avrowire.Type) bool {
	return hasColumns(t) && !t.Contains(func(inner *avrowire.Type) bool { return inner != t && inner.Kind == avrowire.Record })
}

// hasColumns reports whether a record is named as the source names them. Other producers may add a logical
// type to say what a field has always meant, but where a column gains one, its values have changed.
func hasColumns(t *avrowire.Type) bool {
	return strings.HasPrefix(t.Name, "weir.") && strings.HasSuffix(t.Name, ".Value")
}

// sqlType names the database's type whose text a string holds, if it says.
func sqlType(t *avrowire.Type) string {
	name, _ := t.Props["sqlType"].(string)
	return name
}

// sameMeaning compares what two types say of their bytes. Unless it is exact, one may say nothing.
func sameMeaning(a, b *avrowire.Type, exact bool) bool {
	if exact {
		return a.Logical == b.Logical && a.Scale == b.Scale && sqlType(a) == sqlType(b)
	}
	return a.Logical == "" || b.Logical == "" || a.Logical == b.Logical && a.Scale == b.Scale
}

// Operand is [Scalar] for a value that is to be compared: the text of a database's numeric is a number.
func Operand(t *avrowire.Type, src []byte) scalar.Value {
	t, src = t.Branch(src)
	v := Scalar(t, src)
	if t.Kind != avrowire.String || sqlType(t) != "numeric" {
		return v
	}
	if _, err := v.Rat(); err == nil { // NaN and the infinities stay text
		v.Kind = scalar.Number
	}
	return v
}
