package query_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaALargeGroupReadsTheSameFromEveryInstance(t *testing.T) {
	f := setup(t)
	in := textInput(f, "in", 2)
	want := map[string][]string{}
	var records []*kgo.Record
	for group, size := range map[string]int{"a": 2, "b": 300, "c": 1} {
		for i := range size {
			value := fmt.Sprintf("%s%04d<%s", group, i, strings.Repeat("x", 5000))
			records, want[group] = append(records, in.record(value[:5], value)), append(want[group], value)
		}
	}
	in.produce(records...)
	define := func(b *topology.Builder) {
		groups := ktable.GroupBy(ktable.From(b, in.Topic), "groups", serde.String(), func(key, _ string) (string, bool) { return key[:1], true })
		ktable.Collect(groups, "lists")
		ktable.Collect(groups, "reversed", ktable.OrderBy(func(a, b string) int { return strings.Compare(b, a) }))
	}
	nodes := []*node{f.node("one", define).start(), f.node("two", define).start()}
	for _, name := range []string{"lists", "reversed"} {
		tables := []*query.Table[string, []string]{open[string, []string](nodes[0], name), open[string, []string](nodes[1], name)}
		shares(f, someKeys(20), 2, tables...)
		rows := []topology.Pair[string, []string]{{Key: "a", Value: want["a"]}, {Key: "b", Value: want["b"]}, {Key: "c", Value: want["c"]}}
		for i, table := range tables {
			kafkatest.Eventually(t, "all rows are right", func() bool { return reflect.DeepEqual(listed(f, table.All(t.Context())), rows) })
			reaches(f, table, "b", fmt.Sprint(want["b"]))
			kafkatest.Eventually(t, "the route gives them too", func() bool { return reflect.DeepEqual(nodes[i].pages(name), rows) })
		}
		for _, list := range want {
			slices.Reverse(list)
		}
	}
}

// pages returns the rows of all of a table's pages, up to the first that fails.
func (n *node) pages(table string) (rows []topology.Pair[string, []string]) {
	for path := table; ; {
		var page struct {
			Rows []topology.Pair[string, []string]
			Next string
		}
		_, body := n.get(path)
		n.f.check(json.Unmarshal([]byte(body), &page))
		rows = append(rows, page.Rows...)
		if page.Next == "" {
			return rows
		}
		path = table + "?after=" + page.Next
	}
}
