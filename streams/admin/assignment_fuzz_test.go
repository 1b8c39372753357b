package admin

import (
	"maps"
	"slices"
	"testing"
)

func FuzzSubtopologiesHaveEveryTopicOrNone(f *testing.F) {
	const tasks = "\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x01\x00\x00\x00\x00"
	const named = "\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00n" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	f.Add([]byte("\x00\x00\x00\x02" + tasks))
	f.Add([]byte("\x00\x00\x00\x0b\x00\x00\x00\x0b" + named))
	f.Add([]byte("\x00\x00\x00\x0b\x00\x00\x00\x0b" + named[:12] + "\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, userData []byte) {
		subs := subtopologies(map[string][]int32{"a": {1}, "b": {0}}, userData)
		topics := slices.Concat(slices.Collect(maps.Values(subs))...)
		slices.Sort(topics)
		if subs != nil && !slices.Equal(topics, []string{"a", "b"}) {
			t.Fatalf("got %q", subs)
		}
	})
}
