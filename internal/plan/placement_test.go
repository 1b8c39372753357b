package plan_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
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
			kstream.GroupBy(kstream.From(b, operatortest.Strings("in")), "moved", keys, operatortest.ByValue)
		},
		"table": func(b *topology.Builder) {
			ktable.GroupBy(ktable.From(b, operatortest.Strings("in")), "moved", keys, operatortest.ByValue)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.New()
			define(b)
			tk := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Partitions: map[string]int32{"app-moved-repartition": 100}})
			for i := range 10 {
				operatortest.Must(t, tk.Process(0, operatortest.Log(int64(i), fmt.Sprintf("k%d=stem/%[1]d", i))...))
			}
			envelopes := tk.Commit(operatortest.Unlimited).Writes[0].Records
			operatortest.WantEqual(t, len(envelopes), 1)
			operatortest.WantEqual(t, envelopes[0].Partition, task.Murmur2.Place([]byte("stem"), 100))
		})
	}
}
