package avro

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func fieldOf(name, schema string) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, name, schema) }

func enumOf(symbols string) string {
	return `{"type":"enum","name":"State","symbols":[` + symbols + `]}`
}

func TestEachValueIsResolvedOnItsOwn(t *testing.T) {
	const (
		card = `{"type":"record","name":"Card","fields":[{"name":"last","type":"int"}]}`
		cash = `{"type":"record","name":"Cash","fields":[]}`
	)
	decimal := func(scale int) string {
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":5,"scale":%d}`, scale)
	}
	for name, c := range map[string]struct {
		writer, reader string
		old, want, new any
		cause          string
	}{
		"symbol":   {enumOf(`"LOST","OPEN"`), enumOf(`"OPEN","PAID"`), "OPEN", "OPEN", "LOST", `"LOST"`},
		"nullable": {`["null","string"]`, `"string"`, goavro.Union("string", "a"), "a", nil, "null"},
		"widened":  {`["null","int"]`, `"double"`, goavro.Union("int", 3), 3.0, nil, "null"},
		"branch":   {`["boolean","null","int"]`, `["null","long"]`, goavro.Union("int", 3), record{"long": int64(3)}, goavro.Union("boolean", true), "boolean"},
		"record": {
			`[` + cash + `,` + card + `]`, `["null",` + card + `]`,
			goavro.Union("Card", record{"last": 7}),
			record{"Card": record{"last": int32(7)}},
			goavro.Union("Cash", record{}), "Cash",
		},
		"item": {
			`{"type":"array","items":["null","float"]}`, `{"type":"array","items":"double"}`,
			[]any{goavro.Union("float", 1.5), goavro.Union("float", 2)},
			[]any{1.5, 2.0},
			[]any{goavro.Union("float", 1), nil},
			"null",
		},
		"map value": {
			`{"type":"map","values":` + enumOf(`"LOST","OPEN"`) + `}`, `{"type":"map","values":` + enumOf(`"OPEN"`) + `}`,
			record{"a": "OPEN"},
			record{"a": "OPEN"},
			record{"a": "LOST"},
			`"LOST"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := serdetest.NewRegistry(t)
			writer := recordSchema("R", fieldOf("x", c.writer))
			s := Generic(f.Client, Schema(recordSchema("R", fieldOf("x", c.reader))))
			serdetest.Equal(t, serdetest.Decode(t, s, f.Produce(writer, record{"x": c.old})), record{"x": c.want})
			serdetest.Permanent(t, serdetest.ErrOf(s.Decode(f.Produce(writer, record{"x": c.new}))), `field "x"`, c.cause, "reader's schema")

			widened := Generic(f.Client, Schema(recordSchema("R", fieldOf("x", c.writer), `{"name":"y","type":"int","default":1}`)))
			serdetest.Equal(t, serdetest.Decode(t, widened, f.Produce(writer, record{"x": c.new}))["y"], any(int32(1)))
		})
	}

	f := serdetest.NewRegistry(t)
	s := Generic(f.Client, Schema(recordSchema("R", fieldOf("x", decimal(2)))))
	rescaled := f.Raw(recordSchema("R", fieldOf("x", `["null",`+decimal(3)+`]`)), []byte{2, 2, 1})
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode(rescaled)), "incompatible")
}

func TestAKeyThatBecameNullableIsRead(t *testing.T) {
	f := serdetest.NewRegistry(t)
	serdetest.Equal(t, serdetest.Decode(t, Of[string](f.Client), f.Produce(`["null","string"]`, goavro.Union("string", "a"))), "a")
	serdetest.Equal(t, serdetest.Decode(t, Of[[]byte](f.Client), f.Produce(`["null","bytes"]`, goavro.Union("bytes", []byte("a")))), []byte("a"))
}

// The two writers differ only in a symbol that is never written, and the first is resolved
// by the Avro library.
func TestAnUnusedSymbolChangesNoValue(t *testing.T) {
	writer := func(symbols string) string {
		return recordSchema("Node",
			fieldOf("gone", `{"type":"map","values":{"type":"enum","name":"Gone","symbols":["A"]}}`), fieldOf("next", `["null","Node"]`),
			fieldOf("state", enumOf(symbols)), fieldOf("count", `"int"`), fieldOf("title", `"bytes"`),
			fieldOf("parts", `{"type":"array","items":["long","string"]}`), fieldOf("hash", `{"type":"fixed","name":"Hash","size":2}`))
	}
	reader := recordSchema("other.Node",
		fieldOf("hash", `{"type":"fixed","name":"Digest","aliases":["Hash"],"size":2}`), `{"name":"name","aliases":["title"],"type":"string"}`,
		fieldOf("state", `{"type":"enum","name":"State","symbols":["PAID","OPEN"]}`), `{"name":"before","type":"State","default":"OPEN"}`,
		`{"name":"tags","type":{"type":"array","items":"string"},"default":["new"]}`, `{"name":"parent","type":["null","Node"],"default":null}`,
		fieldOf("count", `["null","float"]`), fieldOf("parts", `{"type":"array","items":["string","double"]}`), fieldOf("next", `["Node","null"]`))

	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	var node func() record
	node = func() record {
		n := record{
			"gone": record{"k": "A"}, "next": nil, "state": []string{"OPEN", "PAID"}[random.IntN(2)], "count": random.Int32(),
			"title": []byte(fmt.Sprint(random.Int())), "hash": []byte{byte(random.Int()), 1},
		}
		var parts []any
		for range random.IntN(4) {
			parts = append(parts, []any{goavro.Union("long", random.Int64()), goavro.Union("string", "s")}[random.IntN(2)])
		}
		n["parts"] = parts
		if random.IntN(3) > 0 {
			n["next"] = goavro.Union("Node", node())
		}
		return n
	}
	f := serdetest.NewRegistry(t)
	s := Generic(f.Client, Schema(reader))
	for i := range 50 {
		value := node()
		want := serdetest.Decode(t, s, f.Produce(writer(`"OPEN","PAID"`), value))
		src := f.Produce(writer(`"LOST","OPEN","PAID"`), value)
		serdetest.Equal(t, serdetest.Decode(t, s, src), want)
		if _, err := s.Decode(src[:5+random.IntN(len(src)-5)]); err == nil || t.Failed() {
			t.Fatalf("seed %d, value %d; cut short, it gives %v", seed, i, err)
		}
	}
}

func TestAFileMayListNamedTypes(t *testing.T) {
	const (
		address  = `{"type":"record","name":"shop.Address","fields":[{"name":"city","type":"string"}]}`
		customer = `{"type":"record","name":"shop.Customer","fields":[{"name":"home","type":"Address"},{"name":"state","type":"State"}]}`
		state    = `{"type":"enum","name":"shop.State","symbols":["OPEN"]}`
		note     = `{"type":"record","name":"shop.Note","fields":[{"name":"text","type":"string"}]}`
		file     = `[` + address + `,` + state + `,` + customer + `]`
		withNote = `[` + address + `,` + state + `,` + customer + `,` + note + `]`
	)
	type Address struct {
		City string `avro:"city"`
	}
	type Customer struct {
		Home  Address `avro:"home"`
		State string  `avro:"state"`
	}
	f := serdetest.NewRegistry(t)
	src := serdetest.Encode(t, serdetest.Values(Of[Customer](f.Client, Schema(withNote)), "t"), Customer{Address{"Oslo"}, "OPEN"})
	want := record{"home": record{"city": "Oslo"}, "state": "OPEN"}

	registered, _ := f.Server.GetSchema("t-value", 1)
	codec, err := goavro.NewCodec(registered.Schema.Schema)
	serdetest.NoError(t, err)
	got, _, err := codec.NativeFromBinary(src[5:])
	serdetest.NoError(t, err)
	serdetest.Equal(t, got, any(want))

	serdetest.Equal(t, serdetest.Decode(t, Generic(f.Client, Schema(file)), src), want)
	serdetest.Misconfigured(t, serdetest.Check(t, Generic(f.Client, Schema(withNote))), "avro.Named", "shop.Customer", "shop.Note")
	serdetest.Equal(t, serdetest.Decode(t, Generic(f.Client, Schema(withNote), Named("shop.Customer")), src), want)
	serdetest.Misconfigured(t, serdetest.Check(t, Generic(f.Client, Schema(withNote), Named("Nobody"))), `"Nobody"`, "shop.Customer")
}
