package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func countMerged(s stream) {
	ktable.To(kstream.Count(kstream.GroupByKey(s, "by-key"), "counts"), operatortest.Numbers("counts"))
}

func TestMergedTopicsAreCountedHoweverTheyArePartitioned(t *testing.T) {
	topics := []topology.Topic[string, string]{
		operatortest.Strings("a"), operatortest.Strings("b", topology.PartitionedBy(topology.CRC32())), operatortest.Strings("c"), operatortest.Strings("d"),
	}
	b := topology.New()
	moved := kstream.Repartition(kstream.From(b, topics[2]), "moved")
	tallies := kstream.Count(kstream.GroupByKey(kstream.From(b, topics[3]), "d-by-key"), "tallies")
	tallied := kstream.MapValues(ktable.ToStream(tallies), func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil })
	countMerged(kstream.Merge(kstream.FromAll(b, topics[:2]), moved, tallied))

	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, partitions := rand.New(rand.NewPCG(seed, 0)), map[string]int32{}
			for _, topic := range topics {
				partitions[topic.Name()] = 1 + random.Int32N(4)
			}
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed, TopicPartitions: partitions})
			want := map[string]int64{}
			for range 6 {
				for range 1 + random.IntN(12) {
					key := strconv.Itoa(random.IntN(6))
					streamstest.Send(d, topics[random.IntN(len(topics))], key, "v")
					want[key]++
				}
				if random.IntN(3) == 0 {
					operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
				}
				operatortest.WantTable(t, d, operatortest.Numbers("counts"), want)
			}
		})
	}
}

func TestMergeRepartitionsUnlessItsStreamsAreBranchesOfOne(t *testing.T) {
	for name, c := range map[string]struct {
		second func(*topology.Builder, stream) stream
		moves  bool
	}{
		"a branch":       {func(_ *topology.Builder, s stream) stream { return filter(s) }, false},
		"a table of it":  {func(_ *topology.Builder, s stream) stream { return ktable.ToStream(kstream.ToTable(s, "latest")) }, false},
		"another topic":  {func(b *topology.Builder, _ stream) stream { return kstream.From(b, operatortest.Strings("far")) }, true},
		"a moved branch": {func(_ *topology.Builder, s stream) stream { return kstream.Repartition(s, "moved") }, true},
		"a rekeyed branch": {func(_ *topology.Builder, s stream) stream {
			return kstream.Rekey(s, serde.String(), operatortest.ByValue)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.New()
			s := kstream.From(b, in)
			countMerged(kstream.Merge(s, c.second(b, s)))
			operatortest.WantEqual(t, strings.Contains(operatortest.Build(t, b).String(), "by-key (repartition topic)"), c.moves)

			d, want := operatortest.Start(t, b, streamstest.Config{}), int64(2)
			streamstest.Send(d, in, "k", "k")
			if name == "another topic" {
				want = 1
			}
			operatortest.WantTable(t, d, operatortest.Numbers("counts"), map[string]int64{"k": want})
		})
	}
}

func TestMergeEncodesAgainWhatAnotherSerdeWrote(t *testing.T) {
	quoted := operatortest.JSON[string]("quoted")
	b := topology.New()
	kstream.To(kstream.Repartition(kstream.Merge(kstream.From(b, in), kstream.From(b, quoted)), "moved"), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "a", "plain")
	streamstest.Send(d, quoted, "b", "json")
	operatortest.WantWrites(t, d, out, "a=plain", "b=json")
}

func TestMergeReportsItsMistakes(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.Merge(stream{}, kstream.From(b, in), kstream.From(topology.New(), in)), out)
	countMerged(kstream.FromAll[string, string](b, nil))
	kstream.FromAll(b, []topology.Topic[string, string]{out, out})
	_, err := b.Build()
	operatortest.WantError(t, err, "Merge at merge_test.go", "one Builder", "the list of topics is empty", "already read")
}

// The tasks of merged topics share a checkpoint, which those of another grouping must find.
func TestAReleaseThatRegroupsTopicsCopiesEachRecordOnce(t *testing.T) {
	copying := func(groups string) *topology.Builder {
		b := topology.New()
		for group := range strings.FieldsSeq(groups) {
			var topics []topology.Topic[string, string]
			for name := range strings.SplitSeq(group, "") {
				topics = append(topics, operatortest.Strings(name))
			}
			kstream.To(kstream.FromAll(b, topics), out)
		}
		return b
	}
	for _, change := range []string{"a b>ab>a b", "b>ab>b", "ab>a b>ba", "bc>abc>a bc", "a>a bc>a>abc"} {
		t.Run(change, func(t *testing.T) {
			releases := strings.Split(change, ">")
			d := operatortest.Start(t, copying(releases[0]), streamstest.Config{})
			for i, release := range releases {
				operatortest.Must(t, d.Restart(operatortest.Build(t, copying(release))))
				var want []string
				for _, name := range slices.Sorted(strings.SplitSeq(strings.ReplaceAll(release, " ", ""), "")) {
					streamstest.Send(d, operatortest.Strings(name), name, fmt.Sprint(i))
					want = append(want, fmt.Sprint(name, "=", i))
				}
				operatortest.WantWrites(t, d, out, want...)
			}
		})
	}
}
