package rows_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

type fixture struct {
	testing.TB
	*rows.Decoder
	registry *srfake.Registry
	subjects int
}

func newFixture(t testing.TB) *fixture {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	client, err := schemaregistry.Connect(registry.URL(), schemaregistry.ReplicaLag(0))
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{TB: t, Decoder: rows.NewDecoder(client, "t"), registry: registry}
}

func (f *fixture) register(schema sr.Schema, body string) []byte {
	f.Helper()
	f.subjects++
	id, _, err := f.registry.RegisterSchema(fmt.Sprint("s", f.subjects), schema)
	if err != nil {
		f.Fatal(err)
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

func (f *fixture) frame(schema, body string) []byte {
	f.Helper()
	return f.register(sr.Schema{Schema: schema}, body)
}

func long(n int64) string  { return string(binary.AppendVarint(nil, n)) }
func text(s string) string { return long(int64(len(s))) + s }
func double(f float64) string {
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)))
}

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}
func sqlType(name string) string { return fmt.Sprintf(`{"type":"string","sqlType":%q}`, name) }

// record takes names and types in turn.
func record(name string, fields ...string) string {
	var list []string
	for i := 0; i < len(fields); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

func describe(row rows.Row) string {
	var parts []string
	for i, column := range row.Columns {
		parts = append(parts, fmt.Sprintf("%s %v=%s", column.Name, column.Type, column.Type.AppendJSON(nil, &row.Values[i])))
	}
	return fmt.Sprintf("%s | %s", strings.Join(parts[:row.Keys], ", "), strings.Join(parts[row.Keys:], ", "))
}

const decimal = `{"type":"bytes","logicalType":"decimal","precision":30,"scale":3}`

var (
	list = record("Node", "next", `["null","Node"]`)

	samples = []struct{ schema, body, want string }{
		{`"boolean"`, "\x01", `boolean=true`},
		{`"int"`, long(math.MinInt32), `int=-2147483648`},
		{`"long"`, long(math.MaxInt64), `long=9223372036854775807`},
		{`"float"`, "\xcd\xcc\xcc\x3d", `float=0.1`},
		{`"double"`, double(1e300), `double=1e+300`},
		{`"double"`, double(math.NaN()), `double="NaN"`},
		{`"double"`, double(math.Inf(-1)), `double="-Infinity"`},
		{`"string"`, text("é\"\\\n"), `string="é\"\\\u000a"`},
		{`"bytes"`, text("\x00\xff"), `bytes="\\x00ff"`},
		{`"null"`, "", `string=null`},
		{`{"type":"fixed","name":"F","size":2}`, "ab", `bytes="\\x6162"`},
		{decimal, text("\xfb"), `decimal(30,3)=-0.005`},
		{decimal, text("\x30\x39"), `decimal(30,3)=12.345`},
		{decimal, text("\xff\x00\x00\x00\x00\x00\x00\x00\x00"), `decimal(30,3)=-18446744073709551.616`},
		{`{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4}`, "\x00\x00", `decimal(4,0)=0`},
		{logical("string", "uuid"), text("123E4567-e89b-12d3-a456-426614174000"), `uuid="123e4567-e89b-12d3-a456-426614174000"`},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, "0123456789abcdef", `uuid="30313233-3435-3637-3839-616263646566"`},
		{logical("int", "date"), long(-1), `date="1969-12-31"`},
		{logical("int", "date"), long(-719163), `date="0001-12-31 BC"`},
		{logical("int", "date"), long(math.MaxInt32), `date="infinity"`},
		{logical("string", "date"), text("x"), `string="x"`},
		{logical("int", "time-millis"), long(3_723_040), `time="01:02:03.04"`},
		{logical("long", "time-micros"), long(86400e6), `time="24:00:00"`},
		{logical("long", "timestamp-micros"), long(-1), `timestamp="1969-12-31T23:59:59.999999+00:00"`},
		{logical("long", "timestamp-millis"), long(math.MinInt64), `timestamp="-infinity"`},
		{logical("long", "local-timestamp-nanos"), long(1), `local timestamp="1970-01-01T00:00:00.000000001"`},
		{`{"type":"enum","name":"E","symbols":["a","b"]}`, long(1), `enum="b"`},
		{sqlType("jsonb"), text(`{"a": 1}`), `jsonb={"a": 1}`},
		{sqlType("numeric"), text("1.50"), `numeric=1.50`},
		{sqlType("numeric"), text("-Infinity"), `numeric="-Infinity"`},
		{sqlType("bit varying"), text("01"), `varbit="01"`},
		{sqlType("text); DROP TABLE t"), text("x"), `string="x"`},
		{`["long","null"]`, long(1), `long=null`},
		{`["null","long","string"]`, long(2) + text("x"), `JSON="x"`},
		{`{"type":"array","items":["null","int"]}`, long(1) + long(0) + long(-1) + long(2) + long(1) + long(7) + long(0), `array of int=[null,7]`},
		{`{"type":"map","values":"int"}`, long(2) + text("a") + long(1) + text("b") + long(2) + long(0), `map of int={"a":1,"b":2}`},
		{list, long(1) + long(1) + long(0), `record={"next":{"next":{"next":null}}}`},
		{`{"type":"record","name":"C","fields":[{"name":"a_b","sqlName":"a \"b\"","type":"int","default":"wrong"}]}`, long(1), `record={"a \"b\"":1}`},
	}
)

func TestEveryTypeComesOutExactly(t *testing.T) {
	f := newFixture(t)
	for _, sample := range samples {
		row, err := f.Decode(nil, f.frame(record("R", "v", sample.schema), sample.body))
		if err != nil {
			t.Errorf("%s: %v", sample.schema, err)
		} else if got := describe(row); got != " | v "+sample.want {
			t.Errorf("%s gives %s, want %s", sample.schema, got, sample.want)
		}
	}
}

func TestKeyAndValueGiveOneSetOfColumns(t *testing.T) {
	f := newFixture(t)
	key := f.frame(record("K", "id", `"int"`), long(7))
	value := f.frame(record("V", "name", `"string"`, "id", `["null","long"]`), text("x")+long(1)+long(7))
	for _, c := range []struct {
		key, value []byte
		want       string
		deleted    bool
	}{
		{key, value, `id int=7 | name string="x"`, false},
		{key, nil, `id int=7 | `, true},
		{key, f.frame(`["null",`+record("V")+`]`, long(0)), `id int=7 | `, true},
		{nil, value, ` | name string="x", id long=7`, false},
		{[]byte("k"), value, `record_key string="k" | name string="x", id long=7`, false},
		{f.frame(`"long"`, long(3)), f.frame(`"string"`, text("v")), `record_key long=3 | record_value string="v"`, false},
	} {
		row, err := f.Decode(c.key, c.value)
		if err != nil {
			t.Errorf("%s: %v", c.want, err)
		} else if got := describe(row); got != c.want || row.Deleted != c.deleted {
			t.Errorf("got %s, deleted %t; want %s, deleted %t", got, row.Deleted, c.want, c.deleted)
		}
		if again, _ := f.Decode(c.key, c.value); again.Layout != row.Layout {
			t.Errorf("%s: the same schemas give two layouts", c.want)
		}
	}
}

func TestReferencesAreFollowed(t *testing.T) {
	f := newFixture(t)
	f.frame(record("shop.Money", "cents", `"long"`), "")
	row, err := f.Decode(nil, f.register(sr.Schema{
		Schema:     record("shop.Order", "net", `"Money"`, "tax", `["null","shop.Money"]`),
		References: []sr.SchemaReference{{Name: "shop.Money", Subject: "s1", Version: 1}},
	}, long(5)+long(1)+long(1)))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := describe(row), ` | net record={"cents":5}, tax record={"cents":1}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadRecordsAreRefusedByName(t *testing.T) {
	f := newFixture(t)
	doubling := record("R0", "a", `"null"`)
	for i := 1; i < 30; i++ {
		doubling = record(fmt.Sprint("R", i), "a", doubling, "b", fmt.Sprintf(`"R%d"`, i-1))
	}
	id := record("K", "id", `"int"`)
	for want, c := range map[string][2][]byte{
		"tombstone with no key":               {nil, nil},
		"plain JSON":                          {nil, []byte(`{"id":1}`)},
		"neither text nor Avro":               {{0xff}, nil},
		"names schema 9999":                   {nil, {0, 0, 0, 0x27, 0x0f}},
		"reads only Avro":                     {nil, f.register(sr.Schema{Schema: `{}`, Type: sr.TypeJSON}, "{}")},
		`disagree on field "id"`:              {f.frame(id, long(1)), f.frame(id, long(2))},
		`field "id": the record is truncated`: {nil, f.frame(id, "")},
		"trailing bytes: 1":                   {nil, f.frame(id, "\x00\x00")},
		"out of range":                        {nil, f.frame(id, long(1<<31))},
		"not UTF-8":                           {nil, f.frame(`"string"`, text("\xff"))},
		"is not JSON":                         {nil, f.frame(sqlType("json"), text(`1,"admin":true`))},
		"uuid is not one":                     {nil, f.frame(logical("string", "uuid"), text(strings.Repeat("a", 36)))},
		"a decimal has 0 bytes":               {nil, f.frame(decimal, text(""))},
		"names union branch 2":                {nil, f.frame(`["null","int"]`, long(2))},
		"more items than its size":            {nil, f.frame(`{"type":"array","items":"null"}`, long(1<<40)+long(0))},
		"nested more than 200 deep":           {nil, f.frame(list, strings.Repeat(long(1), 100_000)+long(0))},
		"more than 50000 fields":              {nil, f.frame(doubling, "")},
		`no name of its own: "same"`:          {nil, f.frame(`{"type":"record","name":"R","fields":[{"name":"same","type":"int"},{"name":"b","sqlName":"same","type":"int"}]}`, "")},
	} {
		if _, err := f.Decode(c[0], c[1]); !errors.Is(err, rows.ErrBadRecord) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a bad record with %q", err, want)
		}
	}
}

func TestARegistrysFailureIsNotTheRecordsFault(t *testing.T) {
	f := newFixture(t)
	value := f.frame(`"int"`, long(1))
	var status atomic.Int64
	f.registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if status.Load() != 0 {
			w.WriteHeader(int(status.Load()))
		}
		return status.Load() != 0
	})
	for code, transient := range map[int64]bool{http.StatusServiceUnavailable: true, http.StatusUnauthorized: false} {
		status.Store(code)
		if _, err := f.Decode(nil, value); err == nil || errors.Is(err, rows.ErrBadRecord) || retry.Transient(err) != transient {
			t.Errorf("status %d gives %v, transient: %t", code, err, retry.Transient(err))
		}
	}
	status.Store(0)
	if _, err := f.Decode(nil, value); err != nil {
		t.Errorf("with the registry back: %v", err)
	}
}

func FuzzAnyBytesGiveValidJSONOrAnError(fuzz *testing.F) {
	f := newFixture(fuzz)
	var headers [][]byte
	for i, sample := range samples {
		headers = append(headers, f.frame(record("R", "v", sample.schema), ""))
		fuzz.Add(uint(i), sample.body)
		fuzz.Add(uint(i), sample.body[:len(sample.body)/2])
	}
	fuzz.Fuzz(func(t *testing.T, schema uint, body string) {
		row, err := f.Decode(nil, append(headers[schema%uint(len(headers))][:5:5], body...))
		if err != nil {
			if !errors.Is(err, rows.ErrBadRecord) {
				t.Fatal(err)
			}
		} else if got := row.Columns[0].Type.AppendJSON(nil, &row.Values[0]); !json.Valid(got) {
			t.Fatalf("%s is not JSON", got)
		}
	})
}
