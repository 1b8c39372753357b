package main

import (
	"maps"
	"testing"

	"github.com/weirstreams/weir/streams/streamstest"
)

func TestWordsAreCountedAcrossLines(t *testing.T) {
	plan, err := build()
	if err != nil {
		t.Fatal(err)
	}
	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()

	streamstest.Send(d, lines, "1", "All streams lead to Kafka")
	streamstest.Send(d, lines, "2", "Hello, Kafka streams!")
	if err := d.Commit(); err != nil {
		t.Fatal(err)
	}

	got, err := streamstest.Table(d, counts)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int64{"all": 1, "streams": 2, "lead": 1, "to": 1, "kafka": 2, "hello": 1}
	if !maps.Equal(got, want) {
		t.Errorf("counts are %v, want %v", got, want)
	}
}
