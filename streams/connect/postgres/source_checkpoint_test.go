package postgres

import (
	"bytes"
	"encoding/json"
	"testing"
)

const polledCheckpoint = `{"format":1,"owner":"A","mode":"poll","database":"7/5","tables":{"t":{"topic":"t","topicId":"x","partitions":3,` +
	`"relation":16400,"key":["id"],"keySchema":1,"cursor":"updated_at","valueSchema":2,"after":["2024-01-01 00:00:00+00","70"],"loaded":true,"spoiled":"why"}}}`

func TestAPolledCheckpointOfFormat1KeepsAllThatItHolds(t *testing.T) {
	c, err := decodeCheckpoint("c", []byte(polledCheckpoint))
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(c); string(again) != polledCheckpoint || c.Mode != Poll || checkpointTopic("app") != "app-checkpoint" {
		t.Errorf("it is written to topic %q as %s", checkpointTopic("app"), again)
	}
}

func FuzzDecodeCheckpoint(f *testing.F) {
	f.Add([]byte(polledCheckpoint))
	f.Add([]byte(`{"format":1,"lsn":900,"tables":{"t":{"partitions":1,"position":{"lsn":800,"ordinal":2},"parts":[{"after":["40"],"snapshot":"5:9:5,7","lsn":850}]}}}`))
	f.Add([]byte(`{"format":1,"tables":{"t":null}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := decodeCheckpoint("c", text)
		if err != nil {
			return
		}
		first, _ := json.Marshal(c)
		again, err := decodeCheckpoint("c", first)
		if second, _ := json.Marshal(again); err != nil || !bytes.Equal(first, second) || again.needed() != c.needed() {
			t.Fatalf("%s came back as %s, %v", first, second, err)
		}
	})
}
