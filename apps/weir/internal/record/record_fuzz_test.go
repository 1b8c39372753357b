package record

import (
	"encoding/json"
	"testing"
)

func TestAJSONKeyThatIsNotUnicodeIsRefused(t *testing.T) {
	for raw, refused := range map[string]bool{"{\"id\":\"\xe9\"}": true, `"\ud800"`: true, `"\ud83d\ude00"`: false, `{"id":"é"}`: false} {
		if key, err := new(Schemas).Key([]byte(raw), ""); (err != nil) != refused {
			t.Errorf("%q gives %v, %v", raw, key, err)
		}
	}
}

func FuzzAKeyWrittenInItsOwnShapeIsTheSameKey(f *testing.F) {
	for _, key := range []string{
		`{"region": "eu", "id": 7}`, `{"schema":null,"payload":{"id":1.50}}`, `"7"`, `{"a":{"b":null},"c":true}`, `{"a":[1]}`, `{broken`, "plain", "\"\x8b\"", "\x00\x00\x00\x07",
	} {
		for format := range byte(4) {
			f.Add([]byte(key), format)
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte, choice byte) {
		var s Schemas
		format := []string{"", "int", "long", "string"}[choice%4]
		key, err := s.Key(raw, format)
		if err != nil {
			return
		}
		shape, err := s.shapeOf(raw, format)
		if err != nil {
			t.Fatal(err)
		}
		written, err := shape.Append(nil, key)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := s.Key(written, format); err != nil || again != key {
			t.Fatalf("%q is the key %v, which is written as %q, which is %v, %v", raw, key, written, again, err)
		}
	})
}

func FuzzARowStaysJSONOutOfItsEnvelopeAndFilledIn(f *testing.F) {
	const earlier = `{"id":1,"text":"long"}`
	f.Add([]byte(`{"before":null,"after":{"id":1,"text":"__debezium_unavailable_value"},"op":"u","source":{}}`), []byte(earlier))
	f.Add([]byte(` {"schema":{"type":"struct"},"payload": {"id":1, "text": ["__debezium_unavailable_value"]}} `), []byte(earlier))
	f.Add([]byte(`{"before":{"id":1},"op":"d","source":{}}`), []byte("7"))
	f.Add([]byte(`{"id":1,"__deleted":"true"}`), []byte("null"))
	topic := &Topic{Schemas: &Schemas{}, Debezium: true}
	f.Fuzz(func(t *testing.T, raw, earlierRaw []byte) {
		row, err := topic.Row(raw)
		if err != nil || row.Body == nil {
			return
		}
		filled, _, err := topic.Placeholders().Fill(row, func() Row {
			earlier, _ := topic.Row(earlierRaw)
			return earlier
		})
		if err != nil || !json.Valid(row.Body) || !json.Valid(filled.Body) {
			t.Fatalf("%q gives the row %q, and filled in %q, %v", raw, row.Body, filled.Body, err)
		}
	})
}
