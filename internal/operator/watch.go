package operator

import (
	"errors"
	"hash/maphash"
	"math"
	"reflect"

	"github.com/weirstreams/weir/internal/plan"
)

var errChanged = errors.New("the function changed a value that it was given, which other steps share; change a copy, such as one from slices.Clone or maps.Clone")

// A Watch notices a user's function that changes a read-only value. That takes
// two walks of the value, so only the test driver pays for it.
type Watch struct {
	scope  *plan.Scope
	value  any
	before uint64
}

// WatchValue starts to watch what a pointer leads to.
func WatchValue(scope *plan.Scope, pointer any) Watch {
	if !scope.UnderTest() {
		return Watch{}
	}
	return Watch{scope, pointer, fingerprint(pointer)}
}

// End returns err, or if there is none, an error if the value has changed.
func (w Watch) End(err error) error {
	if err != nil || w.scope == nil || fingerprint(w.value) == w.before {
		return err
	}
	w.scope.Enter()
	return errChanged
}

var fingerprintSeed = maphash.MakeSeed()

func fingerprint(v any) uint64 { return path{}.hash(reflect.ValueOf(v)) }

// A path holds the references that lead to a value, so that a cycle ends.
type path map[reference]bool

type reference struct {
	address uintptr
	to      reflect.Type
}

// hash leaves out unexported fields, where a type may keep caches of its own.
func (p path) hash(v reflect.Value) (sum uint64) {
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice {
		at := reference{v.Pointer(), v.Type()}
		if p[at] {
			return 0
		}
		p[at] = true
		defer delete(p, at)
	}
	switch v.Kind() {
	case reflect.Invalid, reflect.Func:
	case reflect.Pointer, reflect.Interface:
		sum = mix(1, p.hash(v.Elem()))
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			sum = mix(sum, p.hash(v.Index(i)))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			sum += mix(p.hash(key), p.hash(value))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				sum = mix(sum, p.hash(value))
			}
		}
	case reflect.Float32, reflect.Float64: // by their bits, as NaN equals nothing
		sum = math.Float64bits(v.Float())
	case reflect.Complex64, reflect.Complex128:
		sum = mix(math.Float64bits(real(v.Complex())), math.Float64bits(imag(v.Complex())))
	default:
		sum = maphash.Comparable(fingerprintSeed, v.Interface())
	}
	return sum
}

func mix(a, b uint64) uint64 { return maphash.Comparable(fingerprintSeed, [2]uint64{a, b}) }
