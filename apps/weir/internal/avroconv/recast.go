package avroconv

import (
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

// recast writes a single value in another type, if it reads back from there as the same: 7 as
// 7.00 or "7", and a date as its midnight. Times without a zone are in UTC.
func recast(from, to *avrowire.Type) Converter {
	annotated := to.Kind == avrowire.String && (to.Logical != "" || sqlType(to) != "")
	return func(dst, src []byte) ([]byte, []byte, bool) {
		v := Operand(from, src)
		if annotated && (sqlType(to) != "numeric" || v.Kind != scalar.Number) {
			return dst, src, false // not every text is JSON, or a UUID
		}
		out, ok := appendScalar(dst, to, v)
		if !ok {
			return dst, src, false
		}
		_, rest := from.Cut(src)
		return out, rest, Alike(v, Scalar(to, out[len(dst):]))
	}
}

// Alike reports whether two single values of different types say the same.
func Alike(a, b scalar.Value) bool {
	order, _ := scalar.Compare(a, b) // values of kinds that cannot be compared are never level
	return order == 0 || a.Text == b.Text && a.Kind != scalar.Null && b.Kind != scalar.Null
}

func isSingle(t *avrowire.Type) bool { return t.Kind > avrowire.Null && t.Kind < avrowire.Array }

// isOpaque is for bytes that mean nothing to Avro, whose text is only their base64.
func isOpaque(t *avrowire.Type) bool {
	return (t.Kind == avrowire.Bytes || t.Kind == avrowire.Fixed) && t.Logical == ""
}
