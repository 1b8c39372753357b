package clickhouse

import (
	"encoding/json"
	"testing"
)

const noteOfFormat1 = `{"weirClickHouse":1,"table":"T","epoch":5,"until":90,"since":4}`

// A later release must send an inherited range under the same token, or its rows would be doubled.
func TestProgressOfFormat1NeverChanges(t *testing.T) {
	n, err := readMetadata(noteOfFormat1, "app")
	if want := (metadata{Format: 1, Table: "T", Epoch: 5, intent: intent{Until: 90, Since: 4}}); err != nil || n != want {
		t.Fatalf("the note is read as %+v, %v", n, err)
	}
	p := partition{offset: 70, metadata: n, fence: fence{Format: fenceFormat, TableID: "T", App: "app", Topic: "orders", TopicID: "id", Partition: 2, Epoch: 6}}
	row, _ := json.Marshal(p.fence)
	for got, want := range map[string]string{
		p.progress().Metadata: `{"weirClickHouse":2,"table":"T","epoch":5,"until":90,"since":4}`,
		p.token():             "app id 2 4 70-90",
		fenceTable:            "weir_fences",
		string(row):           `{"format":1,"table_id":"T","app":"app","topic":"orders","topic_id":"id","partition":2,"epoch":6}`,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzReadNote(f *testing.F) {
	for _, text := range []string{noteOfFormat1, "", `{"weirClickHouse":3}`, "weir:70", "null"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := readMetadata(text, "app")
		if err != nil {
			return
		}
		n.Format = metadataFormat
		p := partition{metadata: n}
		written := p.progress().Metadata
		if again, err := readMetadata(written, "app"); err != nil || again != p.metadata || text != "" && again != n {
			t.Fatalf("%+v came back as %+v, %v", n, again, err)
		}
	})
}
