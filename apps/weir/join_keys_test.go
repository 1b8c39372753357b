package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

const (
	seat12, seat21 = `{"row":1,"no":2}`, `{"row":2,"no":1}`

	// The names in its foreign key do not show which is which.
	seatsByPlace = "parent: ~seats\nto: ~out\nchildren: {topic: ~tickets, on: [a, b], as: tickets, fields: t}\n"
)

// newSeatSite has one partition in each topic, so that a key is in one however it is written.
func newSeatSite(t *testing.T, c *kafkatest.Cluster) *joinSite {
	for _, name := range []string{"seats", "tickets", "holds"} {
		c.CreateTopic(t, name, 1)
	}
	return newJoinSite(t, c)
}

func (s *joinSite) deleteRecords(topic string) {
	s.t.Helper()
	ends, err := s.Admin.ListEndOffsets(s.t.Context(), s.Prefix+topic)
	s.check(err)
	deleted, err := s.Admin.DeleteRecords(s.t.Context(), ends.Offsets())
	s.check(err)
	deleted.Each(func(r kadm.DeleteRecordsResponse) { s.check(r.Err) })
}

// forgetPins leaves the manifest as the first release wrote it.
func (s *joinSite) forgetPins() {
	s.t.Helper()
	topic := s.Prefix + "join-meta"
	ends, err := s.Admin.ListEndOffsets(s.t.Context(), topic)
	s.check(err)
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	s.check(err)
	defer client.Close()
	pins := regexp.MustCompile(`"pins":`)
	for next := int64(0); next < ends[topic][0].Offset; {
		for r := range client.PollFetches(s.t.Context()).RecordsAll() {
			next = r.Offset + 1
			if pins.Match(r.Value) {
				s.put("join-meta", r.Key, pins.ReplaceAll(r.Value, []byte(`"unknown":`)))
			}
		}
	}
}

func TestJoinMatchesAKeysFieldsByName(t *testing.T) {
	t.Parallel()
	matchKeysByName(t, kafkatest.Fake(t))
}

func matchKeysByName(t *testing.T, c *kafkatest.Cluster) {
	s := newSeatSite(t, c)
	s.putText("seats", `{"no":1,"row":2}`, `{"s":"B"}`, seat12, `{"s":"old"}`, `{"no":2,"row":1}`, `{"s":"A"}`)
	s.putText("tickets",
		`{"day":1,"n":2}`, `{"t":"old","row":2,"no":1}`, `{"n":2,"day":1}`, `{"t":"x","row":1,"no":2}`, `{"n":1,"day":2}`, `{"t":"y","row":2,"no":1}`)
	s.putText("holds",
		`{"id":1,"seat":{"row":1,"no":2}}`, `{"h":1,"also":{"no":1,"row":2}}`, `{"seat":{"no":1,"row":2},"id":2}`, `{"h":2,"also":{"row":1,"no":2}}`)
	const yaml = `
parent: ~seats
to: ~out
children:
  - {topic: ~tickets, on: [row, no], as: tickets, fields: t}
  - {topic: ~holds, on: [$key.seat.row, $key.seat.no], as: holds, fields: h}
  - {topic: ~holds, on: also, as: also, fields: h}`
	s.join(yaml, "--dry-run").wantExit(0, "Key (1, 2)", "Key (2, 1)", `"t": "x"`)

	p := s.join(yaml)
	want := map[string]string{
		seat12: `{"s":"A","tickets":[{"t":"x"}],"holds":[{"h":1}],"also":[{"h":2}]}`,
		seat21: `{"s":"B","tickets":[{"t":"y"}],"holds":[{"h":2}],"also":[{"h":1}]}`,
	}
	s.await(p, want)
	p.stop()
	weir(t, s.args("verify", yaml)...).wantExit(0)

	s.putText("seats", `{"no":2,"row":1}`, "")
	delete(want, seat12)
	weir(t, s.args("verify", yaml)...).wantExit(1)
	s.await(s.join(yaml), want)
}

func TestJoinKeepsTheOrderOfAKeysFieldsAfterTheFirstRecordsHaveGone(t *testing.T) {
	t.Parallel()
	keepTheOrderOfKeys(t, kafkatest.Fake(t))
}

func keepTheOrderOfKeys(t *testing.T, c *kafkatest.Cluster) {
	s := newSeatSite(t, c)
	s.putText("seats", seat12, `{"s":"A"}`)
	s.putText("tickets", `{"day":1,"n":2}`, `{"t":"x","a":1,"b":2}`)
	p := s.join(seatsByPlace)
	s.await(p, map[string]string{seat12: `{"s":"A","tickets":[{"t":"x"}]}`})
	p.stop()

	s.deleteRecords("seats")
	s.deleteRecords("tickets")
	s.putText("seats", `{"no":1,"row":2}`, `{"s":"B"}`)
	s.putText("tickets", `{"n":2,"day":1}`, `{"t":"x","a":2,"b":1}`)
	s.join(seatsByPlace+"topics: {~seats: {key_fields: [no, row]}}").wantExit(1, `in the order ["row" "no"]`)
	p = s.join(seatsByPlace)
	s.await(p, map[string]string{seat12: `{"s":"A","tickets":[]}`, seat21: `{"s":"B","tickets":[{"t":"x"}]}`})

	// What is left of the topics shows only the other order.
	s.join(seatsByPlace, "--generation", "2").wantExit(1, "add --start earliest")
	next := s.join(seatsByPlace, "--generation", "2", "--start", "earliest")
	s.await(next, map[string]string{seat21: `{"s":"B","tickets":[{"t":"x"}]}`})
	p.wantExit(0)
	weir(t, s.args("verify", seatsByPlace)...).wantExit(0)

	reordered := seatsByPlace + "topics: {~seats: {key_fields: [no, row]}}"
	s.join(reordered, "--generation", "2").wantExit(1, "--generation 3")
	s.await(s.join(reordered, "--generation", "3"), map[string]string{seat21: `{"s":"B","tickets":[]}`})
}

func TestJoinAsksForAnOrderThatItCannotKnow(t *testing.T) {
	t.Parallel()
	s := newSeatSite(t, kafkatest.Fake(t))
	s.putText("seats", `{"no":1,"row":2}`, `{"s":"B"}`, seat12, `{"s":"A"}`)
	s.putText("tickets", "1", `{"t":"x","a":1,"b":2,"of":{"a":1,"b":2}}`, "2", `{"t":"y","a":2,"b":1,"of":{"b":1,"a":2}}`)
	const ordered = "topics: {~seats: {key_fields: [row, no]}}"

	s.join(seatsByPlace).wantExit(1, "do not say which is meant", "key_fields")
	s.join(seatsByPlace+strings.Replace(ordered, "no]", "nr]", 1)).wantExit(1, `key_fields is ["row" "nr"]`)
	s.join(strings.Replace(seatsByPlace, "[a, b]", "of", 1)+ordered).wantExit(2, "list each in `on`", "as of.")

	p := s.join(strings.Replace(seatsByPlace, "[a, b]", "[of.a, of.b]", 1) + ordered)
	s.await(p, map[string]string{seat12: `{"s":"A","tickets":[{"t":"x"}]}`, seat21: `{"s":"B","tickets":[{"t":"y"}]}`})

	s.putText("seats", `{"x":1,"y":2}`, `{}`)
	p.wantExit(1, "which is which cannot be told")
}

func TestJoinChoosesAnOrderForKeysThatComeOnlyAfterItHasStarted(t *testing.T) {
	t.Parallel()
	s := newSeatSite(t, kafkatest.Fake(t))
	s.putText("seats", seat12, `{}`)
	p := s.join(seatsByPlace+"topics: {~tickets: {format: json}}", "--on-undecodable", "skip")
	s.await(p, map[string]string{seat12: `{"tickets":[]}`})

	s.putText("tickets", `{"day":1,"n":2}`, `{"t":"old","a":1,"b":2}`, `{"n":2,"day":1}`, `{"t":"x","a":1,"b":2}`)
	s.await(p, map[string]string{seat12: `{"tickets":[{"t":"x"}]}`})
}

func TestJoinFollowsAnAvroKeyWhoseFieldsChangeOrder(t *testing.T) {
	t.Parallel()
	s := newSeatSite(t, kafkatest.Fake(t))
	first := s.schema("seats-key", avroRecord("Seat", `row "int"`, `no "long"`))
	second := s.schema("seats-key", avroRecord("Seat", `no "long"`, `row "int"`))
	s.put("seats", first(seat12), []byte(`{"s":"old"}`))
	s.put("seats", second(seat12), []byte(`{"s":"A"}`))
	s.put("seats", second(seat21), []byte(`{"s":"B"}`))
	s.putText("tickets", "1", `{"t":"x","row":1,"no":2}`)
	yaml := strings.Replace(seatsByPlace, "[a, b]", "[row, no]", 1)

	p := s.join(yaml)
	s.await(p, map[string]string{string(second(seat12)): `{"s":"A","tickets":[{"t":"x"}]}`, string(second(seat21)): `{"s":"B","tickets":[]}`})
	p.stop()
	weir(t, s.args("verify", yaml)...).wantExit(0)
}

func TestJoinGoesOnFromStoresWithNoPinnedOrderOnlyIfTheyAreRight(t *testing.T) {
	t.Parallel()
	stored := func(t *testing.T, tickets ...string) *joinSite {
		s := newSeatSite(t, kafkatest.Fake(t))
		s.putText("seats", seat12, `{}`)
		s.putText("tickets", append(tickets, `{"n":2,"day":1}`, `{"t":"x","a":1,"b":2}`)...)
		p := s.join(seatsByPlace)
		s.await(p, map[string]string{seat12: `{"tickets":[{"t":"x"}]}`})
		p.stop()
		s.forgetPins()
		return s
	}
	const ticket, changed = `{"day":1,"n":2}`, `{"t":"y","a":1,"b":2}`
	want := map[string]string{seat12: `{"tickets":[{"t":"y"}]}`}

	t.Run("another order is yet to be read", func(t *testing.T) {
		s := stored(t)
		s.putText("tickets", ticket, changed)
		s.await(s.join(seatsByPlace), want)
	})
	t.Run("the records that were read are gone", func(t *testing.T) {
		s := stored(t)
		s.deleteRecords("tickets")
		s.putText("tickets", ticket, changed)
		s.join(seatsByPlace).wantExit(1, "were deleted", "key_fields")
		s.await(s.join(seatsByPlace+"topics: {~tickets: {key_fields: [n, day]}}"), want)
	})
	t.Run("two orders were read", func(t *testing.T) {
		s := stored(t, ticket, `{"t":"old","a":1,"b":2}`)
		s.putText("tickets", ticket, changed)
		s.join(seatsByPlace).wantExit(1, "its families may be wrong", "--generation 2")
		s.await(s.join(seatsByPlace, "--generation", "2"), want)
	})
}
