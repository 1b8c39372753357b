package oracle

import (
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

var processorPorts = map[string]port{"stream-branch": asStream(branches), "punctuate": asStream(ticker)}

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
