package postgres

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

const (
	streamedCheckpoint = `{"format":1,"owner":"A","mode":"stream","database":"7/5","lsn":900,"tables":{"t":{"topic":"t","topicId":"x","partitions":3,` +
		`"relation":16400,"membership":16500,"key":["id"],"keySchema":1,"valueSchema":2,"position":{"lsn":800,"ordinal":2},"after":["70"],` +
		`"parts":[{"snapshot":"5:9:5","lsn":850},{"after":["40"],"snapshot":"9:9:","lsn":880}]}}}`
	polledCheckpoint = `{"format":1,"owner":"A","mode":"poll","database":"7/5","tables":{"t":{"topic":"t","topicId":"x","partitions":3,` +
		`"relation":16400,"key":["id"],"keySchema":1,"cursor":"updated_at","valueSchema":2,"after":["2024-01-01 00:00:00+00","70"],"loaded":true,"spoiled":"why; advice"}}}`
)

func decodeAlone(text []byte) (*checkpoint, error) {
	return decodeCheckpoint("c", map[string][]byte{checkpointKey: text})
}

// Only the value's schema id is left out, which the table's shape replaces.
func TestACheckpointOfFormat1KeepsAllThatItHolds(t *testing.T) {
	migrated := strings.NewReplacer(`"valueSchema":2,`, "", `"lsn":900,`, `"lsn":900,"last":{"lsn":900},`, `"spoiled":"why; advice"`, `"reload":{"why":"why"}`)
	for _, text := range []string{streamedCheckpoint, polledCheckpoint} {
		c, err := decodeAlone([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(c); string(again) != migrated.Replace(text) || c.Mode == Stream && c.needed() != 800 {
			t.Errorf("it needs %v, and is written as %s", c.needed(), again)
		}
	}
	if topic := checkpointTopic("app"); topic != "app-checkpoint" {
		t.Errorf("the topic is %q", topic)
	}
}

func TestWhatIsNoCheckpointOfAKnownFormatIsRefused(t *testing.T) {
	for bad, want := range map[string]string{
		`{"format":3,"tables":[]}`: "run a newer release", `{"format":1}`: "not a source's", `{"format":1,"tables":{"t":null}}`: "not a source's", "": "not a source's",
	} {
		if _, err := decodeAlone([]byte(bad)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}

func TestAShapeIsWrittenOnlyWithTheFirstCheckpointThatHasIt(t *testing.T) {
	first := &shape{Relation: 7, Columns: []column{{Number: 1, Name: "b", Former: []string{"a"}}}, Storage: map[uint32]string{7: "9/0"}}
	c := &checkpoint{Format: checkpointFormat, Tables: map[string]*progress{"t": {binding: binding{Partitions: 1}, shape: first}}}
	latest := map[string][]byte{}
	for _, want := range []int{2, 1} {
		records, err := c.records("app")
		if err != nil || len(records) != want {
			t.Fatalf("there are %d records, want %d: %v", len(records), want, err)
		}
		for _, r := range records {
			latest[string(r.Key)] = r.Value
		}
	}
	read, err := decodeCheckpoint("c", latest)
	if err != nil || !read.Tables["t"].shape.sameCatalog(first) || read.Tables["t"].shape.index("a") != 0 {
		t.Errorf("it is read as %+v, %v", read, err)
	}
}

func FuzzDecodeCheckpoint(f *testing.F) {
	f.Add([]byte(polledCheckpoint))
	f.Add([]byte(streamedCheckpoint))
	f.Add([]byte(`{"format":1,"tables":{"t":null}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := decodeAlone(text)
		if err != nil {
			return
		}
		first, _ := json.Marshal(c)
		again, err := decodeAlone(first)
		if second, _ := json.Marshal(again); err != nil || !bytes.Equal(first, second) || again.needed() != c.needed() {
			t.Fatalf("%s came back as %s, %v", first, second, err)
		}
	})
}
