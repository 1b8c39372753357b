package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func long(v int64) []byte { return binary.AppendVarint(nil, v) }

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFalseClaimsAreRefusedInLittleMemory(t *testing.T) {
	array := func(items string) string { return `{"type":"array","items":` + items + `}` }

	// Each level holds the one below twice, so no bytes stand for 2^40 values.
	doubling := recordSchema("D0")
	for i := 1; i <= 40; i++ {
		doubling = recordSchema(fmt.Sprint("D", i), `{"name":"a","type":`+doubling+`}`, fmt.Sprintf(`{"name":"b","type":"D%d"}`, i-1))
	}

	for name, c := range map[string]struct {
		fieldType string
		body      []byte
		cause     string
		skipOnly  bool // as a reader's schema it is itself out of proportion
	}{
		"two billion items":   {fieldType: array(`"string"`), body: long(2e9), cause: "truncated"},
		"two billion entries": {fieldType: `{"type":"map","values":"null"}`, body: long(2e9), cause: "truncated"},
		"two billion nulls":   {fieldType: array(`"null"`), body: append(long(2e9), 0), cause: "take no bytes"},
		"empty records":       {fieldType: array(recordSchema("Empty")), body: append(long(math.MaxInt64), 0), cause: "take no bytes"},
		"many arrays of nulls": {
			fieldType: array(array(`"null"`)), cause: "take no bytes",
			body: slices.Concat(long(10_000), bytes.Repeat(append(long(4000), 0), 10_000), long(0)),
		},
		"counts that claim the same bytes": {
			fieldType: array(`"R"`), cause: "truncated",
			body: append(bytes.Repeat(long(100_000), 400), make([]byte, 100_000)...),
		},
		"endless list":        {fieldType: `["null","R"]`, body: bytes.Repeat([]byte{2}, 1<<20), cause: "levels deep"},
		"record in itself":    {fieldType: `"R"`, cause: "levels deep"},
		"huge string":         {fieldType: `"string"`, body: long(math.MaxInt64), cause: "truncated"},
		"negative string":     {fieldType: `"string"`, body: long(-1), cause: "malformed"},
		"endless number":      {fieldType: `"long"`, body: bytes.Repeat([]byte{0xff}, 20), cause: "malformed"},
		"least count":         {fieldType: array(`"int"`), body: long(math.MinInt64), cause: "wrong size"},
		"false block size":    {fieldType: array(array(`"int"`)), body: slices.Concat(long(-1), long(0), long(0), long(0)), cause: "wrong size"},
		"no such branch":      {fieldType: `["null","int"]`, body: long(2), cause: "union branch 2"},
		"doubling empty type": {fieldType: doubling, cause: "take no bytes", skipOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := serdetest.NewRegistry(t)
			schema := recordSchema("R", `{"name":"f","type":`+c.fieldType+`}`)
			src := f.Raw(schema, c.body)

			skipping := Schema(recordSchema("R"))
			readers := []serde.Serde[record]{Of[record](f.Client, skipping), Generic(f.Client, skipping)}
			if !c.skipOnly {
				readers = append(readers, Of[record](f.Client, Schema(schema)), Generic(f.Client, Schema(schema)))
			}
			for _, s := range readers {
				serdetest.Permanent(t, serdetest.ErrOf(s.Decode(src)), c.cause)
				if n := allocated(func() { _, _ = s.Decode(src) }); n > 1<<20 {
					t.Errorf("refusing %d bytes allocated %d", len(src), n)
				}
			}
		})
	}
}

func TestArraysInSeveralAndInSizedBlocksAreRead(t *testing.T) {
	f := serdetest.NewRegistry(t)
	schema := recordSchema("R", `{"name":"f","type":{"type":"array","items":"long"}}`)
	src := f.Raw(schema, slices.Concat(long(1), long(7), long(-2), long(3), long(8), long(100), long(0)))
	want := record{"f": []any{int64(7), int64(8), int64(100)}}
	serdetest.Equal(t, serdetest.Decode(t, Generic(f.Client, Schema(schema)), src), want)
	serdetest.Equal(t, serdetest.Decode(t, Of[record](f.Client, Schema(schema)), src), want)
}

func TestManyNullsInUnionsAreNoFalseClaim(t *testing.T) {
	s := serdetest.Values(Of[[][]*string](serdetest.NewRegistry(t).Client), "t")
	want := [][]*string{make([]*string, 40_960)}
	serdetest.Equal(t, serdetest.Decode(t, s, serdetest.Encode(t, s, want)), want)
}

func TestFlatSchemasAreSparedTheCheck(t *testing.T) {
	d, err := collect([]Option{parentFile}).define(target{fit: checkRecord})
	serdetest.NoError(t, err)
	s := d.reader
	serdetest.Equal(t, needsCheck(s.root), false)
}

// FuzzDecode gives the fuzzer's bytes to serdes of each kind. What one accepts
// must be written and read again, and none may allocate out of proportion.
func FuzzDecode(f *testing.F) {
	fix := serdetest.NewRegistry(f)
	all := recordSchema("test.All", everyType...)
	typed := serdetest.Values(Of[Parent](fix.Client, parentFile), "parents")
	ids := serdetest.Keys(Of[string](fix.Client), "parents")
	generics := []serde.Serde[record]{
		serdetest.Values(Generic(fix.Client, parentFile), "parents"),
		serdetest.Values(Generic(fix.Client, Schema(all)), "all"),
		serdetest.Values(Generic(fix.Client, Schema(recordSchema("test.All", everyType[5:10]...))), "some"),
		serdetest.Values(Of[record](fix.Client, Schema(all)), "all"),
	}
	seeds := [][]byte{
		serdetest.Encode(f, typed, family(2)),
		serdetest.Encode(f, ids, "key"),
		serdetest.Encode(f, generics[1], everyValue(record{"test.All": everyValue(nil)})),
	}
	for _, seed := range seeds {
		f.Add(seed)
		f.Add(seed[:len(seed)-1])
		f.Add(slices.Concat(seed[:headerSize], []byte{0, 0}, long(2e9)))
	}

	f.Fuzz(func(t *testing.T, src []byte) {
		known := func(seed []byte) bool { return bytes.HasPrefix(src, seed[:headerSize]) }
		if len(src) >= headerSize && src[0] == magic && !slices.ContainsFunc(seeds, known) {
			t.Skip("an unknown id would only measure the fake registry")
		}
		n := allocated(func() {
			survives(t, typed, src)
			survives(t, ids, src)
			for _, s := range generics {
				survives(t, s, src)
			}
		})
		if n > uint64(8<<20+4096*len(src)) {
			t.Errorf("%d bytes allocated %d", len(src), n)
		}
	})
}

func survives[T any](t *testing.T, s serde.Serde[T], src []byte) {
	t.Helper()
	v, err := s.Decode(src)
	if err != nil {
		return
	}
	// Some values that can be read cannot be written, such as a decimal beyond
	// its precision.
	if again, err := s.Append(nil, v); err == nil {
		serdetest.Decode(t, s, again)
	}
}
