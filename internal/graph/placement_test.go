package graph_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// byStem places a key by what precedes its slash.
type byStem struct{ serde.Serde[string] }

func (byStem) PlacedBy(canonical []byte) []byte {
	stem, _, _ := bytes.Cut(canonical, []byte("/"))
	return stem
}

func TestARowLiesWhereThePartThatItsSerdeNamesDoes(t *testing.T) {
	keys := serde.Serde[string](byStem{serde.String()})
	for name, define := range map[string]func(*topology.Builder){
		"stream": func(b *topology.Builder) {
			kstream.GroupBy(kstream.From(b, flowtest.Strings("in")), "moved", keys, flowtest.ByValue)
		},
		"table": func(b *topology.Builder) {
			ktable.GroupBy(ktable.From(b, flowtest.Strings("in")), "moved", keys, flowtest.ByValue)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.New()
			define(b)
			task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{Partitions: map[string]int32{"app-moved-repartition": 100}})
			for i := range 10 {
				flowtest.Must(t, task.Process(0, flowtest.Log(int64(i), fmt.Sprintf("k%d=stem/%[1]d", i))...))
			}
			envelopes := task.Commit(flowtest.Unlimited).Writes[0].Records
			flowtest.WantEqual(t, len(envelopes), 1)
			flowtest.WantEqual(t, envelopes[0].Partition, engine.Murmur2.Place([]byte("stem"), 100))
		})
	}
}
