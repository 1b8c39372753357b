package avro

import (
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func TestGoavroReadsWhatAStructWrote(t *testing.T) {
	f := serdetest.NewRegistry(t)
	p := Parent{ParentID: "p", Name: "n", Children: []Child{{"a", new("p"), "x"}, {"b", nil, ""}}}
	want := record{"parentId": "p", "name": "n", "children": []any{
		record{"childId": "a", "parentId": goavro.Union("string", "p"), "otherValue": "x"},
		record{"childId": "b", "parentId": nil, "otherValue": ""},
	}}
	for topic, s := range map[string]serde.Serde[Parent]{
		"derived": Of[Parent](f.Client),
		"file":    Of[Parent](f.Client, parentFile),
	} {
		src := serdetest.Encode(t, serdetest.Values(s, topic), p)
		serdetest.Equal[any](t, consume(f, src), want)
		serdetest.Equal(t, serdetest.Decode(t, s, src), p)
	}
}

func derives[T any](f *serdetest.Registry, topic string, v T, schema string) {
	f.Helper()
	src := serdetest.Encode(f, serdetest.Keys(Of[T](f.Client), topic), v)
	registered, _ := f.Server.GetSchema(topic+"-key", 1)
	serdetest.Equal(f, registered.Schema.Schema, schema)
	serdetest.Equal(f, serdetest.Decode(f, Of[T](f.Client), src), v)
}

func TestTypesOtherThanStructsGetTheirPlainSchema(t *testing.T) {
	type id string
	f := serdetest.NewRegistry(t)
	derives(f, "string", "Zürich", `"string"`)
	derives(f, "named", id("a"), `"string"`)
	derives(f, "long", int64(-1<<63), `"long"`)
	derives(f, "int", int32(7), `"int"`)
	derives(f, "double", 1.5, `"double"`)
	derives(f, "boolean", true, `"boolean"`)
	derives(f, "bytes", []byte{1}, `"bytes"`)
	derives(f, "nullable", (*string)(nil), `["null","string"]`)
	derives(f, "array", []string{"a"}, `{"items":"string","type":"array"}`)
	derives(f, "time", time.UnixMilli(5).UTC(), `{"logicalType":"timestamp-millis","type":"long"}`)
}

func TestPointerToStructAndMapOfStructsRoundTrip(t *testing.T) {
	f := serdetest.NewRegistry(t)
	pointers := serdetest.Values(Of[*Child](f.Client), "pointers")
	serdetest.Equal(t, serdetest.Decode(t, pointers, serdetest.Encode(t, pointers, &child)), &child)
	serdetest.Permanent(t, serdetest.ErrOf(pointers.Append(nil, nil)), "nil")

	byID := map[string]Child{"a": child, "b": {}}
	maps := serdetest.Values(Of[map[string]Child](f.Client), "maps")
	serdetest.Equal(t, serdetest.Decode(t, maps, serdetest.Encode(t, maps, byID)), byID)
}

func TestDecodedValuesShareNothing(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s := serdetest.Values(Of[Parent](f.Client), "parents")
	for _, children := range []int{1, 100} { // Below and above slabSize.
		src := serdetest.Encode(t, s, family(children))
		first := serdetest.Decode(t, s, src)
		clear(src)
		serdetest.Decode(t, s, serdetest.Encode(t, s, Parent{Children: []Child{{ParentID: new("other")}}}))
		serdetest.Equal(t, first, family(children))
	}

	ids := serdetest.Keys(Of[string](f.Client), "parents")
	src := serdetest.Encode(t, ids, "id")
	id := serdetest.Decode(t, ids, src)
	clear(src)
	serdetest.Equal(t, id, "id")
}

func TestChangingADefaultValueDoesNotChangeTheDefault(t *testing.T) {
	type Blob struct {
		Name string `avro:"name"`
		Data []byte `avro:"data"`
	}
	const name = `{"name":"name","type":"string"}`
	f := serdetest.NewRegistry(t)
	src := f.Produce(recordSchema("Blob", name), record{"name": "n"})
	s := Of[Blob](f.Client, Schema(recordSchema("Blob", name, `{"name":"data","type":"bytes","default":"abc"}`)))

	clear(serdetest.Decode(t, s, src).Data)
	serdetest.Equal(t, string(serdetest.Decode(t, s, src).Data), "abc")
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestKeptValueDoesNotPinItsNeighbours(t *testing.T) {
	f := serdetest.NewRegistry(t)
	src := serdetest.Encode(t, serdetest.Values(Of[Child](f.Client, childFile), "children"), child)

	for name, s := range map[string]serde.Serde[Child]{
		"same schema": Of[Child](f.Client, childFile),
		"resolved":    Of[Child](f.Client),
	} {
		kept := make([]Child, 2000)
		serdetest.Decode(t, s, src)
		before := liveHeap()
		for i := range len(kept) * 20 {
			kept[i/20] = serdetest.Decode(t, s, src)
		}
		if each := (liveHeap() - before) / int64(len(kept)); each > slabSize/4 {
			t.Errorf("%s: a kept record of %d bytes holds %d", name, len(src), each)
		}
		runtime.KeepAlive(kept)
	}
}

func TestSerdeIsSafeForConcurrentUse(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s := serdetest.Values(Of[Child](f.Client), "children")
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range 500 {
				want := Child{ChildID: strings.Repeat("c", g), ParentID: new(strings.Repeat("p", i))}
				src, _ := s.Append(nil, want)
				got, err := s.Decode(src)
				serdetest.Equal(t, err, nil)
				serdetest.Equal(t, got, want)
			}
		})
	}
	wg.Wait()
}
