package oracle

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

var processorPorts = map[string]port{"stream-branch": asStream(branches), "punctuate": {build: ticker, judge: ticksBeforeTheRecord}}

// ticksBeforeTheRecord allows for the order in which the two go. Kafka Streams punctuates after the
// record that has passed a multiple of the interval, with its time, and after the very first. Weir
// does so before that record, with the multiple.
func ticksBeforeTheRecord(r recording, got [][]record, committed []bool) error {
	interval, text, now := r.Params["interval"], "", int64(0)
	r.Steps = slices.Clone(r.Steps)
	for i, s := range r.Steps {
		r.Steps[i].Out = nil
		if len(s.Out) > 0 && i > 0 {
			r.Steps[i].Out = []record{{Key: s.Out[0].Key, Value: new(text), TS: now/interval*interval + interval}}
			text = ""
		}
		text, now = text+*cmp.Or(s.In.Value, new("_")), max(now, s.In.TS)
	}
	return sameRecords(r, got, committed)
}

func branches(s *scene) {
	high, others := kstream.Branch(s.stream("in"), func(_, v string) bool { return digit(v) >= s.params["min"] })
	odd, rest := kstream.Branch(others, func(_, v string) bool { return digit(v)%2 == 1 })
	kstream.To(high, s.output("high"))
	kstream.To(odd, s.output("odd"))
	kstream.To(rest, s.output("rest"))
}

func ticker(s *scene) {
	texts := processor.NewStore("texts", serde.String(), serde.String())
	s.emit(processor.Process(s.stream("in"), "ticker",
		func(c *processor.Context[string, string], e event) error {
			if e.NullValue {
				e.Value = "_"
			}
			text, _ := texts.Get(c, "tick")
			texts.Put(c, "tick", text+e.Value)
			return nil
		},
		processor.Uses(texts),
		processor.Every(s.millis("interval"), processor.StreamTime, func(c *processor.Context[string, string], _ time.Time) error {
			text, _ := texts.Get(c, "tick")
			texts.Delete(c, "tick")
			c.Forward("tick", text)
			return nil
		})))
}
