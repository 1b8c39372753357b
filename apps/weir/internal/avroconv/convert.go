package avroconv

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// A Converter writes the value that src starts with as one of another type.
type Converter func(dst, src []byte) (out, rest []byte)

// Convert returns the way from a type to a [Merge] that had it as a version. It fails
// for other pairs, unless they happen to fit.
func Convert(from, to *avrowire.Type) (Converter, error) {
	return make(converters).between(from, to)
}

// SameBytes reports whether every value of one type is written alike in another.
func SameBytes(from, to *avrowire.Type) bool {
	return sameBytes(from, to, map[[2]*avrowire.Type]bool{})
}

func sameBytes(from, to *avrowire.Type, assumed map[[2]*avrowire.Type]bool) bool {
	if assumed[[2]*avrowire.Type{from, to}] {
		return true
	}
	assumed[[2]*avrowire.Type{from, to}] = true
	return (from.Kind == to.Kind || from.Kind == avrowire.Int && to.Kind == avrowire.Long) && from.Size == to.Size && from.Scale == to.Scale &&
		(from.Logical == to.Logical || from.Logical == "" || to.Logical == "") && slices.Equal(from.Symbols, to.Symbols) &&
		(from.Item == nil || sameBytes(from.Item, to.Item, assumed)) &&
		slices.EqualFunc(from.Branches, to.Branches, func(a, b *avrowire.Type) bool { return a.Name == b.Name && sameBytes(a, b, assumed) }) &&
		slices.EqualFunc(from.Fields, to.Fields, func(a, b avrowire.Field) bool { return a.Name == b.Name && sameBytes(a.Type, b.Type, assumed) })
}

// converters holds those of records, which may contain themselves.
type converters map[[2]*avrowire.Type]Converter

func (c converters) between(from, to *avrowire.Type) (Converter, error) {
	switch {
	case SameBytes(from, to), from.Kind == avrowire.Bytes && to.Kind == avrowire.Bytes && (from.Logical == "" || to.Logical == ""):
		return func(dst, src []byte) ([]byte, []byte) {
			value, rest := from.Cut(src)
			return append(dst, value...), rest
		}, nil
	case from.Kind == avrowire.Union || to.Kind == avrowire.Union:
		return c.options(from, to)
	case from.Kind == avrowire.Float && to.Kind == avrowire.Double:
		return func(dst, src []byte) ([]byte, []byte) {
			r := avrowire.NewReader(src)
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(r.Float())), r.Rest()
		}, nil
	case from.Kind != to.Kind:
	case from.Kind == avrowire.Enum && len(union(to.Symbols, from.Symbols, "")) == len(to.Symbols):
		return func(dst, src []byte) ([]byte, []byte) {
			r := avrowire.NewReader(src)
			return binary.AppendVarint(dst, int64(slices.Index(to.Symbols, from.Symbols[r.Long()]))), r.Rest()
		}, nil
	case from.Item != nil:
		return c.items(from, to)
	case from.Kind == avrowire.Record:
		return c.record(from, to)
	}
	return nil, fmt.Errorf("%s does not fit %s", describe(from), describe(to))
}

func (c converters) options(from, to *avrowire.Type) (Converter, error) {
	ways, indexes := map[*avrowire.Type]Converter{}, map[*avrowire.Type]int64{}
	for _, option := range from.Options() {
		i := counterpart(to.Options(), option, from)
		if i < 0 {
			return nil, fmt.Errorf("%v does not fit %v", option, to)
		}
		way, err := c.between(option, to.Options()[i])
		if err != nil {
			return nil, err
		}
		ways[option], indexes[option] = way, int64(i)
	}
	return func(dst, src []byte) ([]byte, []byte) {
		option, src := from.Branch(src)
		if to.Kind == avrowire.Union {
			dst = binary.AppendVarint(dst, indexes[option])
		}
		return ways[option](dst, src)
	}, nil
}

func (c converters) items(from, to *avrowire.Type) (Converter, error) {
	item, err := c.between(from.Item, to.Item)
	return func(dst, src []byte) ([]byte, []byte) {
		r := avrowire.NewReader(src)
		var block avrowire.Block
		for r.NextBlock(&block) {
			dst = binary.AppendVarint(dst, block.Count)
			for range block.Count {
				if from.Kind == avrowire.Map {
					dst = append(dst, r.Skip(avrowire.MapKey)...)
				}
				dst, src = item(dst, r.Rest())
				r.Fixed(len(r.Rest()) - len(src))
			}
		}
		return append(dst, 0), r.Rest()
	}, err
}

func (c converters) record(from, to *avrowire.Type) (_ Converter, err error) {
	pair := [2]*avrowire.Type{from, to}
	if c[pair] != nil {
		return c[pair], nil
	}
	sources := make([]Source, len(to.Fields))
	c[pair] = func(dst, src []byte) ([]byte, []byte) {
		fields, rest := from.Split(make([][]byte, 0, 16), src)
		for i := range sources {
			dst = sources[i].Append(dst, fields)
		}
		return dst, rest
	}
	for i := 0; i < len(sources) && err == nil; i++ {
		sources[i], err = c.source(from, &to.Fields[i])
	}
	return c[pair], err
}

// A Source makes one field of a record out of the fields of another version of it.
type Source struct {
	index    int       // -1 for the default
	convert  Converter // nil to copy
	fallback []byte
}

// SourceOf returns the way to a field of a [Merge] from one of its versions.
func SourceOf(from *avrowire.Type, to *avrowire.Field) (Source, error) {
	return make(converters).source(from, to)
}

func (c converters) source(from *avrowire.Type, to *avrowire.Field) (s Source, err error) {
	s.index = from.IndexOf(to)
	switch {
	case s.index >= 0 && SameBytes(from.Fields[s.index].Type, to.Type):
	case s.index >= 0:
		s.convert, err = c.between(from.Fields[s.index].Type, to.Type)
	case to.HasDefault:
		s.fallback, err = to.DefaultBytes()
	default:
		return s, fmt.Errorf("field %q is missing, and has no default", to.Name)
	}
	if err != nil {
		return s, fmt.Errorf("field %q: %w", to.Name, err)
	}
	return s, nil
}

// Append writes the field, given what [avrowire.Type.Split] made of the other record.
func (s *Source) Append(dst []byte, fields [][]byte) []byte {
	switch {
	case s.index < 0:
		return append(dst, s.fallback...)
	case s.convert == nil:
		return append(dst, fields[s.index]...)
	}
	dst, _ = s.convert(dst, fields[s.index])
	return dst
}
