package avro

import (
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func benchAppend[T any](s serde.Serde[T], v T) func(*testing.B) {
	return func(b *testing.B) {
		buf := serdetest.Encode(b, s, v)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := s.Append(buf[:0], v); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func benchDecode[T any](s serde.Serde[T], src []byte) func(*testing.B) {
	return func(b *testing.B) {
		serdetest.Decode(b, s, src)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := s.Decode(src); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func BenchmarkStringKey(b *testing.B) {
	s := serdetest.Keys(Of[string](serdetest.NewRegistry(b).Client), "t")
	b.Run("Append", benchAppend(s, child.ChildID))
	b.Run("Decode", benchDecode(s, serdetest.Encode(b, s, child.ChildID)))
	b.Run("AppendCanonical", func(b *testing.B) {
		canonical, buf := s.(serde.Canonical[string]), make([]byte, 0, 64)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := canonical.AppendCanonical(buf, child.ChildID); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkChild(b *testing.B) {
	r := serdetest.NewRegistry(b).Client
	s := serdetest.Values(Of[Child](r, childFile), "t")
	src := serdetest.Encode(b, s, child)
	b.Run("Append", benchAppend(s, child))
	b.Run("Decode", benchDecode(s, src))
	b.Run("DecodeResolved", benchDecode(Of[Child](r), src))
	b.Run("DecodeGeneric", benchDecode(Generic(r, childFile), src))
}

func BenchmarkParentOfTen(b *testing.B) {
	s := serdetest.Values(Of[Parent](serdetest.NewRegistry(b).Client, parentFile), "t")
	b.Run("Append", benchAppend(s, family(10)))
	b.Run("Decode", benchDecode(s, serdetest.Encode(b, s, family(10))))
}
