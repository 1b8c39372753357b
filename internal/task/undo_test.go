package task

import (
	"testing"
	"time"
)

func TestAnUndoneWriteKeepsTheBufferThatItGrew(t *testing.T) {
	undo := &Undo{}
	outputs := &Outputs{undo: undo, counts: map[string]int32{"out": 1}, timers: &Timers{}, now: time.Now}
	sink := outputs.Sink("out", Murmur2)
	write := func() {
		if err := sink.Write(Record{Key: []byte("k"), Value: []byte("v"), Time: 1}); err != nil {
			t.Fatal(err)
		}
	}
	for range 1000 {
		write()
	}
	outputs.drain()
	err := undo.try(func() bool {
		write()
		return false
	})
	if err != nil || len(sink.records) != 0 || cap(sink.records) < 1000 {
		t.Errorf("%d records are left, with room for %d: %v; the next failure would allocate it all again", len(sink.records), cap(sink.records), err)
	}
}
