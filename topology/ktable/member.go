package ktable

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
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
		return appendOrdered(dst, v), true
	default:
		return append(appendOrdered(dst, v), canonical...), false
	}
}

// appendOrdered encodes v so that bytewise order is its natural order: field by
// field, item by item, and nil first. No encoding is the start of another.
func appendOrdered(dst []byte, v reflect.Value) []byte {
	const signBit = 1 << 63
	switch kind := v.Kind(); {
	case v.CanInt():
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int())^signBit)
	case v.CanUint():
		return binary.BigEndian.AppendUint64(dst, v.Uint())
	case v.CanFloat():
		bits := math.Float64bits(v.Float())
		return binary.BigEndian.AppendUint64(dst, bits^(uint64(int64(bits)>>63)|signBit))
	case kind == reflect.Bool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case kind == reflect.String:
		return appendTerminated(dst, v.String())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return appendTerminated(dst, string(v.Bytes()))
	case kind == reflect.Pointer || kind == reflect.Interface:
		if v.IsNil() {
			return append(dst, 0)
		}
		return appendOrdered(append(dst, 1), v.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			dst = appendOrdered(append(dst, 1), v.Index(i))
		}
		return append(dst, 0)
	case kind == reflect.Struct:
		return appendFields(dst, v)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String: // a generic record
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		for _, name := range names {
			dst = appendOrdered(appendTerminated(append(dst, 1), name.String()), v.MapIndex(name))
		}
		return append(dst, 0)
	}
	return dst
}

func appendFields(dst []byte, v reflect.Value) []byte {
	if t, ok := reflect.TypeAssert[time.Time](v); ok {
		return appendOrdered(dst, reflect.ValueOf([...]int64{t.Unix(), int64(t.Nanosecond())}))
	}
	for field, value := range v.Fields() {
		if field.IsExported() {
			dst = appendOrdered(dst, value)
		}
	}
	return dst
}

func appendTerminated(dst []byte, s string) []byte {
	for i := range len(s) {
		if dst = append(dst, s[i]); s[i] == 0 {
			dst = append(dst, 1)
		}
	}
	return append(dst, 0, 0)
}
