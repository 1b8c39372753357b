package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// Each of the three subjects has a schema with the id 1.
func TestCommandsReadEachTopicInItsOwnContext(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	for subject, text := range map[string]string{
		"~orders-value":       avroRecord("Order", `city "string"`, `note "string"`),
		":.east:~lines-value": avroRecord("Line", `item "string"`, `order_id "string"`),
		":.west:~lines-key":   `"string"`,
	} {
		_, err := s.registry.CreateSchema(t.Context(), strings.Replace(subject, "~", s.Prefix, 1), sr.Schema{Schema: text})
		s.check(err)
	}
	const header = "\x00\x00\x00\x00\x01"
	s.putText("orders", "7", header+"\x02a\x02b")
	s.putText("lines", header+"\x02k", header+"\x06tea\x027")

	weir(t, on(s.Cluster, "consume", "--topic", s.Prefix+"lines")...).wantExit(0, `{"key":"k","value":{"item":"tea","order_id":"7"}}`)

	p := s.join(ordersWithLines)
	s.await(p, map[string]string{"7": `{"city": "a", "note": "b", "lines": [{"item": "tea", "order_id": "7"}]}`})
	p.stop()

	// A new process has the line only as it was stored.
	s.putText("orders", "7", header+"\x02c\x02d")
	p = s.join(ordersWithLines)
	s.await(p, map[string]string{"7": `{"city": "c", "note": "d", "lines": [{"item": "tea", "order_id": "7"}]}`})
	p.stop()
	weir(t, s.args("verify", ordersWithLines)...).wantExit(0, "RIGHT")
}
