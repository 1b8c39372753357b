package avro

import (
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/weirstreams/weir/serde"
)

func TestGoavroReadsWhatAStructWrote(t *testing.T) {
	f := newFixture(t)
	p := Parent{ParentID: "p", Name: "n", Children: []Child{{"a", new("p"), "x"}, {"b", nil, ""}}}
	want := record{"parentId": "p", "name": "n", "children": []any{
		record{"childId": "a", "parentId": goavro.Union("string", "p"), "otherValue": "x"},
		record{"childId": "b", "parentId": nil, "otherValue": ""},
	}}
	for topic, s := range map[string]serde.Serde[Parent]{
		"derived": Of[Parent](f.registry),
		"file":    Of[Parent](f.registry, parentFile),
	} {
		src := encode(t, values(s, topic), p)
		equal[any](t, f.consume(src), want)
		equal(t, decode(t, s, src), p)
	}
}

func derives[T any](f *fixture, topic string, v T, schema string) {
	f.Helper()
	src := encode(f, keys(Of[T](f.registry), topic), v)
	registered, _ := f.server.GetSchema(topic+"-key", 1)
	equal(f, registered.Schema.Schema, schema)
	equal(f, decode(f, Of[T](f.registry), src), v)
}

func TestTypesOtherThanStructsGetTheirPlainSchema(t *testing.T) {
	type id string
	f := newFixture(t)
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
	f := newFixture(t)
	pointers := values(Of[*Child](f.registry), "pointers")
	equal(t, decode(t, pointers, encode(t, pointers, &child)), &child)
	permanent(t, errOf(pointers.Append(nil, nil)), "nil")

	byID := map[string]Child{"a": child, "b": {}}
	maps := values(Of[map[string]Child](f.registry), "maps")
	equal(t, decode(t, maps, encode(t, maps, byID)), byID)
}

func TestDecodedValuesShareNothing(t *testing.T) {
	f := newFixture(t)
	s := values(Of[Parent](f.registry), "parents")
	for _, children := range []int{1, 100} { // Below and above slabSize.
		src := encode(t, s, family(children))
		first := decode(t, s, src)
		clear(src)
		decode(t, s, encode(t, s, Parent{Children: []Child{{ParentID: new("other")}}}))
		equal(t, first, family(children))
	}

	ids := keys(Of[string](f.registry), "parents")
	src := encode(t, ids, "id")
	id := decode(t, ids, src)
	clear(src)
	equal(t, id, "id")
}

func TestChangingADefaultValueDoesNotChangeTheDefault(t *testing.T) {
	type Blob struct {
		Name string `avro:"name"`
		Data []byte `avro:"data"`
	}
	const name = `{"name":"name","type":"string"}`
	f := newFixture(t)
	src := f.produce(recordSchema("Blob", name), record{"name": "n"})
	s := Of[Blob](f.registry, Schema(recordSchema("Blob", name, `{"name":"data","type":"bytes","default":"abc"}`)))

	clear(decode(t, s, src).Data)
	equal(t, string(decode(t, s, src).Data), "abc")
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestKeptValueDoesNotPinItsNeighbours(t *testing.T) {
	f := newFixture(t)
	src := encode(t, values(Of[Child](f.registry, childFile), "children"), child)

	for name, s := range map[string]serde.Serde[Child]{
		"same schema": Of[Child](f.registry, childFile),
		"resolved":    Of[Child](f.registry),
	} {
		kept := make([]Child, 2000)
		decode(t, s, src)
		before := liveHeap()
		for i := range len(kept) * 20 {
			kept[i/20] = decode(t, s, src)
		}
		if each := (liveHeap() - before) / int64(len(kept)); each > slabSize/4 {
			t.Errorf("%s: a kept record of %d bytes holds %d", name, len(src), each)
		}
		runtime.KeepAlive(kept)
	}
}

func TestSerdeIsSafeForConcurrentUse(t *testing.T) {
	f := newFixture(t)
	s := values(Of[Child](f.registry), "children")
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range 500 {
				want := Child{ChildID: strings.Repeat("c", g), ParentID: new(strings.Repeat("p", i))}
				src, _ := s.Append(nil, want)
				got, err := s.Decode(src)
				equal(t, err, nil)
				equal(t, got, want)
			}
		})
	}
	wg.Wait()
}
