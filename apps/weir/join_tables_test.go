package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/internal/avrowire"
)

// columnTypes are as the PostgreSQL source writes them.
var columnTypes = map[string]string{
	"int": `"int"`, "bigint": `"long"`, "real": `"float"`, "double": `"double"`, "text": `"string"`,
	"numeric(10,2)": `{"type":"bytes","logicalType":"decimal","precision":10,"scale":2}`,
	"numeric(12,4)": `{"type":"bytes","logicalType":"decimal","precision":12,"scale":4}`,
	"numeric":       `{"type":"string","sqlType":"numeric"}`,
	"jsonb":         `{"type":"string","sqlType":"jsonb"}`,
	"date":          `{"type":"int","logicalType":"date"}`,
	"timestamp":     `{"type":"long","logicalType":"local-timestamp-micros"}`,
	"timestamptz":   `{"type":"long","logicalType":"timestamp-micros"}`,
}

// A tableWriter writes a row, whose key is its first value.
type tableWriter func(values ...any)

// table registers a version of a table, as the PostgreSQL source would. A column is its name,
// its type, and its former names. The first is the key, which the keys always call id.
func (s *joinSite) table(topic string, columns ...string) tableWriter {
	s.t.Helper()
	return s.revisedTable(topic, 0, columns...)
}

func (s *joinSite) revisedTable(topic string, revision int, columns ...string) tableWriter {
	s.t.Helper()
	var names, fields []string
	for i, column := range columns {
		words := strings.Fields(column)
		aliases, err := json.Marshal(words[2:])
		s.check(err)
		typ := columnTypes[words[1]]
		if i > 0 {
			typ = `["null",` + typ + `],"default":null`
		}
		names, fields = append(names, words[0]), append(fields, fmt.Sprintf(`%s %s,"aliases":%s`, words[0], typ, aliases))
	}
	text := avroRecord("weir."+topic+".Value", fields...)
	if revision > 0 {
		text = fmt.Sprintf(`{"sqlRevision":%d,%s`, revision, text[1:])
	}
	registered, err := s.registry.CreateSchema(s.t.Context(), s.Prefix+topic+"-value", sr.Schema{Schema: text})
	s.check(err)
	key, schema := s.schema(topic+"-key", avroRecord("weir."+topic+".Key", `id "long"`)), avro.MustParse(text)
	return func(values ...any) {
		s.t.Helper()
		row := map[string]any{}
		for i, name := range names {
			row[name] = values[i]
		}
		body, err := schema.Encode(row)
		s.check(err)
		s.written = s.written.Add(time.Millisecond)
		s.check(s.Client.ProduceSync(s.t.Context(), &kgo.Record{
			Topic: s.Prefix + topic, Key: key(fmt.Sprintf(`{"id": %v}`, values[0])), Timestamp: s.written,
			Value: append(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), body...),
		}).FirstErr())
	}
}

func exactly(number string) *big.Rat {
	n, _ := new(big.Rat).SetString(number)
	return n
}

// awaitTyped returns once the output has just these families, in the order of their keys. Each
// field is shown as name<aliases:type=value, and a null one not at all.
func (s *joinSite) awaitTyped(p *process, want ...string) {
	s.t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			s.t.Logf("the output is\n%s\nwant\n%s\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"), p.output())
		}
	}()
	p.until("the output is right", func() bool {
		families := s.families()
		got = nil
		for _, key := range slices.Sorted(maps.Keys(families)) {
			got = append(got, s.typed(families[key]))
		}
		return slices.Equal(got, want)
	})
}

func (s *joinSite) typed(value []byte) string {
	s.t.Helper()
	schema, err := s.registry.SchemaByID(s.t.Context(), int(binary.BigEndian.Uint32(value[1:])))
	s.check(err)
	var decoded any
	_, err = avro.MustParse(schema.Schema).Decode(value[5:], &decoded)
	s.check(err)
	root, err := avrowire.Parse(schema.Schema)
	s.check(err)
	return typedText(root, decoded)
}

func typedText(t *avrowire.Type, value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, f := range t.Option(avrowire.Record).Fields {
			if value[f.Name] != nil {
				parts = append(parts, strings.Join(append([]string{f.Name}, f.Aliases...), "<")+":"+typedText(f.Type, value[f.Name]))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, typedText(t.Item, item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	shown := fmt.Sprint(value)
	if at, ok := value.(time.Time); ok {
		shown = at.UTC().Format("2006-01-02T15")
	}
	for _, option := range avrowire.Nullable(t).Branches[1:] {
		name := option.String()
		if sql := option.Props["sqlType"]; sql != nil {
			name = fmt.Sprint(sql)
		}
		if option.Logical == "decimal" {
			name = fmt.Sprintf("decimal(%d,%d)", option.Precision, option.Scale)
		}
		if n, ok := value.(*big.Rat); ok && option.Logical == "decimal" {
			shown = n.FloatString(option.Scale)
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, "|") + "=" + shown
}

// requireBackward gives the site a registry that holds the output's subject to BACKWARD while the result is true.
func (s *joinSite) requireBackward() *atomic.Bool {
	s.t.Helper()
	registry, required := srfake.New(), new(atomic.Bool)
	s.t.Cleanup(registry.Close)
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	s.check(err)
	s.RegistryURL, s.registry = registry.URL(), client
	required.Store(true)
	subject := s.Prefix + "out-value"
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || r.URL.Path != "/subjects/"+subject+"/versions" || !required.Load() {
			return false
		}
		body, _ := io.ReadAll(r.Body) // the registry reports one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		var given sr.Schema
		latest, err := client.SchemaByVersion(r.Context(), subject, -1)
		if err != nil || json.Unmarshal(body, &given) != nil || avro.CheckCompatibility(avro.MustParse(latest.Schema.Schema), avro.MustParse(given.Schema)) == nil {
			return false
		}
		http.Error(w, `{"error_code": 409, "message": "Schema being registered is incompatible with an earlier schema"}`, http.StatusConflict)
		return true
	})
	return required
}
