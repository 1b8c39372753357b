package admin

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAFullCensusKeepsEverySightingOfFewerKeys(t *testing.T) {
	c := census{room: 64 << 10, keys: map[string][]sighting{}}
	for partition := range int32(2) {
		for i := range 20_000 {
			c.add(&kgo.Record{Key: fmt.Append(nil, "key-", i), Partition: partition})
			if c.bytes > c.room {
				t.Fatalf("it holds %d bytes", c.bytes)
			}
		}
	}
	splits := splitsIn(c.groups(), func(_, _ sighting) bool { return true })
	if len(splits) != len(c.keys) || len(splits) < 50 || len(splits)*2*sightingOverhead > c.room {
		t.Errorf("%d of its %d keys are in both partitions", len(splits), len(c.keys))
	}
}
