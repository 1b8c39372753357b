package serde_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde"
)

func TestJSONKeepsLargeNumbersAndPlainText(t *testing.T) {
	roundTrip(t, serde.JSON[map[string]any](),
		map[string]any{"id": json.Number("9007199254740993"), "name": "R&D"},
		`{"id":9007199254740993,"name":"R&D"}`)
}

func TestJSONReadsExactlyOneValue(t *testing.T) {
	s := serde.JSON[any]()
	refuses(t, s, "", "empty")
	refuses(t, s, `{"a":1`, "unexpected EOF")
	refuses(t, s, `{"a":1}}`, "1 bytes follow")
	refuses(t, s, `1 2`, "follow the value")
	refuses(t, s, "\x00\x00\x00\x00\x01\x02a", "avro.Of")
	refuses(t, s, strings.Repeat("[", 1<<20), "max depth")
	if v, err := s.Decode([]byte(" true\r\n")); v != true || err != nil {
		t.Errorf("value in white space = %v, %v", v, err)
	}
}

func TestJSONLeavesDstAloneOnFailure(t *testing.T) {
	got, err := serde.JSON[float64]().Append([]byte("kept"), math.Inf(1))
	if err == nil || string(got) != "kept" {
		t.Errorf("Append(+Inf) = %q, %v", got, err)
	}
}
