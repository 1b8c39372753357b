package ktable

import (
	"reflect"

	"github.com/weirstreams/weir/internal/operator"
)

// appendMember adds the bytes that identify a row within its group. They sort as
// the keys do, so a store gives a group's rows in order with nothing to decode
// or sort. Lasting says that they depend on the key alone, and not on how a
// later release lays out its type.
func appendMember[K any](dst []byte, key *K, canonical []byte) (member []byte, lasting bool) {
	switch v := reflect.ValueOf(key).Elem(); {
	case v.Kind() == reflect.String:
		return append(dst, v.String()...), true
	case v.CanInt():
		return operator.AppendOrdered(dst, v), true
	default:
		return append(operator.AppendOrdered(dst, v), canonical...), false
	}
}
