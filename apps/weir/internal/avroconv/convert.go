package avroconv

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// A Converter writes the value that src starts with as one of another type. It reports false, and
// its other results are of no use, if that type cannot hold the value exactly.
type Converter func(dst, src []byte) (out, rest []byte, ok bool)

// Convert returns the way from a type to another version of it.
func Convert(from, to *avrowire.Type) Converter {
	return converters{records: map[[2]*avrowire.Type]Converter{}}.between(from, to)
}

// SameBytes reports whether every value of one type is written alike in another.
func SameBytes(from, to *avrowire.Type) bool {
	return sameBytes(from, to, false, map[[2]*avrowire.Type]bool{})
}

// SameType reports whether two versions of a field have the same values, and write them alike.
func SameType(a, b *avrowire.Field) bool {
	return sameBytes(a.Type, b.Type, true, map[[2]*avrowire.Type]bool{}) && sameBytes(b.Type, a.Type, true, map[[2]*avrowire.Type]bool{})
}

func sameBytes(from, to *avrowire.Type, exact bool, assumed map[[2]*avrowire.Type]bool) bool {
	if assumed[[2]*avrowire.Type{from, to}] {
		return true
	}
	assumed[[2]*avrowire.Type{from, to}] = true
	widened := from.Kind == avrowire.Int && to.Kind == avrowire.Long && from.Logical == to.Logical
	return (from.Kind == to.Kind || widened) && from.Size == to.Size && sameMeaning(from, to, exact) &&
		(from.Precision <= to.Precision || to.Logical == "") && slices.Equal(from.Symbols, to.Symbols) &&
		(from.Item == nil || sameBytes(from.Item, to.Item, exact, assumed)) &&
		slices.EqualFunc(from.Branches, to.Branches, func(a, b *avrowire.Type) bool { return a.Name == b.Name && sameBytes(a, b, exact, assumed) }) &&
		slices.EqualFunc(from.Fields, to.Fields, func(a, b avrowire.Field) bool {
			return a.Name == b.Name && sameBytes(a.Type, b.Type, hasColumns(to), assumed)
		})
}

type converters struct {
	records map[[2]*avrowire.Type]Converter // which may contain themselves
	exact   bool                            // see sameMeaning
}

func never(dst, src []byte) (out, rest []byte, ok bool) { return dst, src, false }

func (c converters) between(from, to *avrowire.Type) Converter {
	switch {
	case sameBytes(from, to, c.exact, map[[2]*avrowire.Type]bool{}):
		return func(dst, src []byte) ([]byte, []byte, bool) {
			value, rest := from.Cut(src)
			return append(dst, value...), rest, true
		}
	case from.Kind == avrowire.Union || to.Kind == avrowire.Union:
		return c.options(from, to)
	case from.Kind == avrowire.Float && to.Kind == avrowire.Double:
		return func(dst, src []byte) ([]byte, []byte, bool) {
			r := avrowire.NewReader(src)
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(r.Float())), r.Rest(), true
		}
	case from.Kind == to.Kind && from.Item != nil:
		return c.items(from, to)
	case from.Kind == avrowire.Record && to.Kind == avrowire.Record:
		return c.record(from, to)
	case isSingle(from) && isSingle(to) && !isOpaque(from) && !isOpaque(to):
		return recast(from, to)
	}
	return never
}

// A way leads to one option of a type.
type way struct {
	index   int64
	convert Converter
}

// options gives a value its own branch if it fits there, and otherwise the first that it does fit.
func (c converters) options(from, to *avrowire.Type) Converter {
	ways := map[*avrowire.Type][]way{}
	for _, option := range from.Options() {
		own := counterpart(to.Options(), option, from)
		if own >= 0 {
			ways[option] = []way{{int64(own), c.between(option, to.Options()[own])}}
		}
		for i, other := range to.Options() {
			switch {
			case i == own || !isSingle(option):
			case own >= 0 && other.Kind == avrowire.String: // which Hold has for this, so even bytes go there
				ways[option] = append(ways[option], way{int64(i), recast(option, other)})
			default:
				ways[option] = append(ways[option], way{int64(i), c.between(option, other)})
			}
		}
	}
	return func(dst, src []byte) ([]byte, []byte, bool) {
		option, src := from.Branch(src)
		for _, w := range ways[option] {
			out := dst
			if to.Kind == avrowire.Union {
				out = binary.AppendVarint(out, w.index)
			}
			out, rest, ok := w.convert(out, src)
			if ok {
				return out, rest, true
			}
		}
		return dst, src, false
	}
}

func (c converters) items(from, to *avrowire.Type) Converter {
	item := c.between(from.Item, to.Item)
	return func(dst, src []byte) (_, _ []byte, ok bool) {
		r := avrowire.NewReader(src)
		var block avrowire.Block
		for r.NextBlock(&block) {
			dst = binary.AppendVarint(dst, block.Count)
			for range block.Count {
				if from.Kind == avrowire.Map {
					dst = append(dst, r.Skip(avrowire.MapKey)...)
				}
				dst, src, ok = item(dst, r.Rest())
				if !ok {
					return dst, src, false
				}
				r.Fixed(len(r.Rest()) - len(src))
			}
		}
		return append(dst, 0), r.Rest(), true
	}
}

func (c converters) record(from, to *avrowire.Type) Converter {
	pair := [2]*avrowire.Type{from, to}
	if c.records[pair] != nil {
		return c.records[pair]
	}
	var sources []Source
	c.records[pair] = func(dst, src []byte) ([]byte, []byte, bool) {
		fields, rest := from.Split(make([][]byte, 0, 16), src)
		ok := true
		for i := 0; i < len(sources) && ok; i++ {
			dst, ok = sources[i].Append(dst, fields)
		}
		return dst, rest, ok
	}
	sources = c.sources(from, to)
	return c.records[pair]
}

// A Source makes one field of a record out of the fields of another version of it.
type Source struct {
	index    int       // -1 for the default
	convert  Converter // nil to copy
	fallback []byte
	lacking  bool // there is no default either
}

// Sources returns the way to each field of a record from another version of it.
func Sources(from, to *avrowire.Type) []Source {
	return converters{records: map[[2]*avrowire.Type]Converter{}}.sources(from, to)
}

func (c converters) sources(from, to *avrowire.Type) []Source {
	sources := make([]Source, len(to.Fields))
	c.exact = hasColumns(to)
	for i, place := range to.Places(from) {
		f, s := &to.Fields[i], &sources[i]
		s.index = place
		switch {
		case place < 0:
			var err error
			s.fallback, err = f.DefaultBytes()
			s.lacking = !f.HasDefault || err != nil
		case !sameBytes(from.Fields[place].Type, f.Type, c.exact, map[[2]*avrowire.Type]bool{}):
			s.convert = c.between(from.Fields[place].Type, f.Type)
		}
	}
	return sources
}

// Append writes the field, given what [avrowire.Type.Split] made of the other record. It reports as a [Converter] does.
func (s *Source) Append(dst []byte, fields [][]byte) (_ []byte, ok bool) {
	switch {
	case s.index < 0:
		return append(dst, s.fallback...), !s.lacking
	case s.convert == nil:
		return append(dst, fields[s.index]...), true
	}
	dst, _, ok = s.convert(dst, fields[s.index])
	return dst, ok
}
