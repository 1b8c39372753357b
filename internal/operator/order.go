package operator

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
)

// AppendOrdered encodes v so that bytewise order is its natural order: field by
// field, item by item, and nil first. No encoding is the start of another.
func AppendOrdered(dst []byte, v reflect.Value) []byte {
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
		return AppendOrdered(append(dst, 1), v.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			dst = AppendOrdered(append(dst, 1), v.Index(i))
		}
		return append(dst, 0)
	case kind == reflect.Struct:
		return appendFields(dst, v)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String: // a generic record
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		for _, name := range names {
			dst = AppendOrdered(appendTerminated(append(dst, 1), name.String()), v.MapIndex(name))
		}
		return append(dst, 0)
	}
	return dst
}

func appendFields(dst []byte, v reflect.Value) []byte {
	if t, ok := reflect.TypeAssert[time.Time](v); ok {
		return AppendOrdered(dst, reflect.ValueOf([...]int64{t.Unix(), int64(t.Nanosecond())}))
	}
	for field, value := range v.Fields() {
		if field.IsExported() {
			dst = AppendOrdered(dst, value)
		}
	}
	return dst
}

func appendTerminated(dst []byte, s string) []byte {
	for i := range len(s) {
		dst = append(dst, s[i])
		if s[i] == 0 {
			dst = append(dst, 1)
		}
	}
	return append(dst, 0, 0)
}

// OrderedPrefix returns what AppendOrdered starts with for exactly those strings that
// have a prefix.
func OrderedPrefix(prefix string) []byte {
	whole := appendTerminated(nil, prefix)
	return whole[:len(whole)-2]
}
