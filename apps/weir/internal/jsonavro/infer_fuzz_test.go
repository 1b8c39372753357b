package jsonavro

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

func FuzzAnInferredSchemaHoldsItsLinesExactly(f *testing.F) {
	f.Add(`{"id":1,"price":4.50,"tags":["a",null]}` + "\n" + `{"id":-9223372036854775809,"price":1e-3,"at":{"x":true}}`)
	f.Add(`{"a":{"b":{}},"a_b":{},"aB":[[{}]]}`)
	f.Add("null\n[]\n[0.1]")
	f.Fuzz(func(t *testing.T, file string) {
		var inference Inference
		var lines []*jsonline.Value
		for i, text := range strings.Split(file, "\n") {
			line, err := jsonline.Parse([]byte(text))
			if err != nil || inference.Add(i+1, line) != nil {
				return
			}
			lines = append(lines, line)
		}
		schema, err := inference.Schema("rows")
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range lines {
			text := back(t, schema, string(line.Raw))
			if got, err := jsonline.Parse([]byte(text)); err != nil || !holds(got, line) {
				t.Fatalf("under %s, %s comes back as %s", schema, line.Raw, text)
			}
		}
	})
}

// holds lets an object have more members.
func holds(got, want *jsonline.Value) bool {
	switch {
	case got == nil || got.Kind != want.Kind:
		return false
	case want.Kind == jsonline.Object:
		return !slices.ContainsFunc(want.Items, func(member *jsonline.Value) bool { return !holds(got.Member(member.Name), member) })
	case want.Kind == jsonline.Array:
		return slices.EqualFunc(got.Items, want.Items, holds)
	}
	order, _ := scalar.Compare(got.Scalar(), want.Scalar())
	return order == 0
}

func FuzzWhatIsEncodedComesBackAndStaysSo(f *testing.F) {
	schemas := []string{
		order, price, stamp, date, `{"type":"long","logicalType":"time-micros"}`, `{"type":"long","logicalType":"timestamp-nanos"}`,
		`{"type":"map","values":["null","float","bytes"]}`, `{"type":"fixed","name":"F","size":4,"logicalType":"decimal","precision":9,"scale":1}`,
	}
	for i, line := range []string{
		`{"no":1,"parts":[{"id":2}]}`, `-12.5`, `"1969-12-31T23:59:59.999Z"`, `"2024-02-29"`, `"23:59:59.000001"`, `"2262-04-11T23:47:16Z"`, `{"a":0.1,"b":"AP8="}`, `1e7`,
	} {
		f.Add(line, byte(i))
	}
	f.Fuzz(func(t *testing.T, line string, choice byte) {
		schema := schemas[int(choice)%len(schemas)]
		if _, err := jsonline.Parse([]byte(line)); err != nil {
			return
		}
		first := back(t, schema, line)
		if strings.HasPrefix(first, "error") {
			return
		}
		if second := back(t, schema, first); second != first {
			t.Fatalf("under %s, %s comes back as %s, and that as %s", schema, line, first, second)
		}
	})
}
