package ktable_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func skipping() *topology.Builder {
	b := topology.New()
	ktable.To(ktable.SkipUnchanged(ktable.From(b, children), "changed"), fresh)
	return b
}

func TestChangeThatACrashCutShortIsWrittenOnReplay(t *testing.T) {
	task := operatortest.StartTask(t, operatortest.Plan(t, skipping()).Subs[0], task.Env{})
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "a=1")...))
	_, err := task.Seal(operatortest.Unlimited) // the store has the value, and the output never gets it
	operatortest.Must(t, err)
	task.Restart()
	operatortest.Must(t, task.Process(0, operatortest.Log(0, "a=1")...))
	operatortest.WantEqual(t, operatortest.Written(task.Commit(operatortest.Unlimited)), []string{"a=1"})
	task.Restart()
	operatortest.Must(t, task.Process(0, operatortest.Log(1, "a=1")...))
	operatortest.WantEqual(t, operatortest.Written(task.Commit(operatortest.Unlimited)), nil)
}

func TestRepeatInTheSameCommitDoesNotHideAChange(t *testing.T) {
	d := operatortest.Start(t, skipping(), streamstest.Config{})
	streamstest.Send(d, children, "a", "")
	streamstest.Send(d, children, "a", "")
	streamstest.Delete(d, children, "b")
	operatortest.WantWrites(t, d, fresh, "a=")
	streamstest.Send(d, children, "a", "other")
	streamstest.Send(d, children, "a", "")
	operatortest.WantWrites(t, d, fresh)
}

func TestEachChangeIsWrittenOnceAndNothingElse(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			d, random, last := operatortest.Start(t, skipping(), streamstest.Config{Seed: seed}), rand.New(rand.NewPCG(seed, 3)), map[string]string{}
			for range 30 {
				var want []string
				for _, key := range keys {
					value := oneOf(random, []string{"1", "2", "∅"})
					for range 1 + random.IntN(2) {
						streamstest.SendRecord(d, children, recordAt(key, value, 1))
					}
					if value != cmp.Or(last[key], "∅") {
						want = append(want, key+"="+value)
					}
					last[key] = value
				}
				if random.IntN(10) == 0 {
					operatortest.Must(t, d.Restart(operatortest.Build(t, skipping())))
				}
				operatortest.WantWrites(t, d, fresh, want...)
			}
		})
	}
}

// unstableSet writes a set in another order each time, as serdes do with maps.
type unstableSet struct{ writes *int }

func (s unstableSet) Append(dst []byte, set map[string]bool) ([]byte, error) {
	items := slices.Sorted(maps.Keys(set))
	*s.writes++
	if *s.writes%2 == 0 {
		slices.Reverse(items)
	}
	return append(dst, strings.Join(items, " ")...), nil
}

func (unstableSet) Decode(src []byte) (map[string]bool, error) {
	set := map[string]bool{}
	for item := range strings.FieldsSeq(string(src)) {
		set[item] = true
	}
	return set, nil
}

func TestMapInAnotherOrderIsUnchanged(t *testing.T) {
	b, sets, out := topology.New(), operatortest.JSON[map[string]bool]("sets"), operatortest.JSON[map[string]bool]("out")
	unstable := ktable.WithValueSerde(ktable.From(b, sets), serde.Serde[map[string]bool](unstableSet{new(int)}))
	ktable.To(ktable.SkipUnchanged(unstable, "changed"), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, sets, "k", map[string]bool{"a": true, "b": true})
	operatortest.WantWrites(t, d, out, "k=map[a:true b:true]")
	streamstest.Send(d, sets, "k", map[string]bool{"a": true, "b": true})
	operatortest.WantWrites(t, d, out)
	streamstest.Send(d, sets, "k", map[string]bool{"a": true, "c": true})
	operatortest.WantWrites(t, d, out, "k=map[a:true c:true]")
}
