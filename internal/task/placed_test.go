package task_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestPlacementsNarrowToWhatEveryTopicOfAGroupHasShown(t *testing.T) {
	seen := &task.Placements{}
	_, err := seen.Agree("group", "in", task.Placed{By: []string{"Murmur2", "CRC32"}})
	operatortest.Must(t, err)
	both, err := seen.Agree("group", "other", task.Placed{By: []string{"CRC32", "FNV1a"}})
	operatortest.Must(t, err)
	operatortest.WantEqual(t, both.By, []string{"CRC32"})

	_, err = seen.Agree("group", "other", task.Placed{By: []string{"CRC32"}, Form: []byte{0, 0, 0, 0, 9}})
	operatortest.WantError(t, err, `topic "other"`, "schema id 9", "had no header")
	_, err = seen.Agree("group", "in", task.Placed{By: []string{"Murmur2"}})
	operatortest.WantError(t, err, "no one partitioner")
	_, err = seen.Agree("another group", "third", task.Placed{By: []string{"Murmur2"}})
	operatortest.Must(t, err)
}

func TestTheFormOfAJSONKeyIsAllButItsValues(t *testing.T) {
	form := func(key string) string {
		return string(task.PlacedAt([]byte(key), []byte("canonical"), 0, 1, nil).Form)
	}
	for _, alike := range []string{`{"row":22,"name":"b\":c"}`, `{"row":-1.5e3,"name":""}`} {
		operatortest.WantEqual(t, form(alike), form(`{"row":1,"name":"a"}`))
	}
	for _, other := range []string{`{"name":"a","row":1}`, `{"row": 1, "name": "a"}`, `{"row":"1","name":"a"}`, "\x00\x00\x00\x00\x07" + `{"row":1,"name":"a"}`} {
		if form(other) == form(`{"row":1,"name":"a"}`) {
			t.Errorf("%q has the same form", other)
		}
	}
}

func TestAnAvroKeyThatStartsWithABraceHasTheFormOfAnyOther(t *testing.T) {
	const frame = "\x00\x00\x00\x00\x07"
	for _, key := range []string{"\x02", "{", "{\x06a:b"} {
		operatortest.WantEqual(t, string(task.PlacedAt([]byte(frame+key), []byte("canonical"), 0, 1, nil).Form), frame)
	}
}

func TestAKeyThatNoKnownPartitionerExplainsHasNoEffect(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Join(ktable.From(b, in), ktable.From(b, other), operatortest.Concat), out)
	tk := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Partitions: map[string]int32{"in": 1000, "other": 1000}})
	misplaced, ok := errors.AsType[*task.MisplacedError](tk.Process(0, operatortest.Log(0, "k=v")...))
	operatortest.WantEqual(t, ok && misplaced.Topic == "in", true)
	operatortest.WantEqual(t, tk.OpenBytes(), 0)
}

func TestARekeyedRecordMeetsNoTableThatAnotherInstanceHasFoundPlacedOtherwise(t *testing.T) {
	b := topology.New()
	events := kstream.Rekey(kstream.From(b, in), serde.String(), func(_, v string) (string, bool) { return v, true })
	kstream.To(kstream.JoinTable(events, ktable.From(b, other), "lookups", operatortest.Concat, kstream.LatestRows()), out)
	p := operatortest.Plan(t, b)
	counts, err := p.Partitions(map[string]int32{"in": 1, "other": 2, "out": 1})
	operatortest.Must(t, err)
	writing, reading := p.Subs[0], p.Subs[1]
	keyIn := func(byMurmur2, byCRC32 int32) string {
		for i := 0; ; i++ {
			key := fmt.Append(nil, i)
			if task.Murmur2.Place(key, 2) == byMurmur2 && task.CRC32.Place(key, 2) == byCRC32 {
				return string(key)
			}
		}
	}

	writer := operatortest.StartTask(t, writing, task.Env{Partitions: counts})
	operatortest.Must(t, writer.Process(0, operatortest.Log(0, "k="+keyIn(0, 1))...))
	sent := writer.Commit(operatortest.Unlimited).Writes[0]

	reader := operatortest.StartTask(t, reading, task.Env{Partitions: counts})
	operatortest.Must(t, reader.Process(reading.InputIndex("other"), operatortest.Log(0, keyIn(1, 0)+"=row")...))
	operatortest.Must(t, reader.Process(reading.InputIndex(sent.Topic), sent.Records...))
	barrier := reader.NewBarrier(func(int) int64 { return 0 })
	barrier.Fill(counts, func(task.TopicPartition) int64 { return 1 })
	reader.AwaitBarrier(barrier)
	operatortest.WantError(t, reader.Process(0), "have moved")
}
