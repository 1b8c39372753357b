package kstream_test

import (
	"fmt"
	"strings"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Count the words in a stream of lines.
func Example() {
	lines := topology.NewTopic("lines", serde.String(), serde.String())
	counts := topology.NewTopic("counts", serde.String(), serde.Int64())

	b := topology.New()
	words := kstream.FlatMap(kstream.From(b, lines), func(key, line string) (words []topology.Pair[string, string], _ error) {
		for word := range strings.FieldsSeq(line) {
			words = append(words, topology.Pair[string, string]{Key: key, Value: word})
		}
		return words, nil
	})
	byWord := kstream.GroupBy(kstream.WithValueSerde(words, serde.String()), "by-word", serde.String(),
		func(_, word string) (string, bool) { return word, true })
	ktable.To(kstream.Count(byWord, "word-counts"), counts)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	// Package streams runs the same plan on Kafka.
	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, lines, "hamlet", "to be or not to be")
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, counts))
	// Output: map[be:2 not:1 or:1 to:2] <nil>
}
