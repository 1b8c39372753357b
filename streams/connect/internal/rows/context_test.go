package rows_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestAKeyAndAValueAreEachReadInTheirSubjectsContext(t *testing.T) {
	f := newFixture(t)
	f.registry.SeedSchema("other-value", 1, 1, sr.Schema{Schema: record("Other", "x", `"string"`)})
	f.registry.SeedSchema(":.east:t-key", 1, 1, sr.Schema{Schema: record("Key", "id", `"string"`)})
	f.registry.SeedSchema(":.west:t-value", 1, 1, sr.Schema{Schema: record("Value", "name", `"string"`)})

	const header = "\x00\x00\x00\x00\x01"
	row, err := f.Decode([]byte(header+text("7")), []byte(header+text("tea")))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := describe(row), `id string="7" | name string="tea"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
