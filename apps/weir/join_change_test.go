package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

// A changingJoin has JSON topics, whose rows may be in Debezium's envelope.
type changingJoin struct {
	*joinSite
	debezium bool
}

func eachEnvelope(t *testing.T, cluster func(testing.TB) *kafkatest.Cluster, test func(changingJoin)) {
	for name, debezium := range map[string]bool{"plain": false, "debezium": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(changingJoin{newJoinSite(t, cluster(t), "orders", "lines", "notes", "buyers"), debezium})
		})
	}
}

func (s changingJoin) envelope(row string) string {
	if !s.debezium || row == "" {
		return row
	}
	return `{"before":null,"after":` + row + `,"source":{},"op":"u"}`
}

func (s changingJoin) putRows(topic string, pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		s.putText(topic, pairs[i], s.envelope(pairs[i+1]))
	}
}

// settled returns once the join has no work due.
func (s *joinSite) settled(p *process) (d admin.Description) {
	s.t.Helper()
	client, err := admin.Connect(s.t.Context(), admin.Config{Brokers: s.Brokers})
	s.check(err)
	defer client.Close()
	p.until("the join has no work due", func() bool {
		now, err := client.Describe(s.t.Context(), s.Prefix+"join")
		if err == nil {
			d = *now
		}
		return err == nil && d.Change == nil && d.Lag == 0 && len(d.Building) == 0 &&
			!slices.ContainsFunc(d.Topics, func(t admin.Topic) bool { return t.Role == admin.RoleLeftover })
	})
	return d
}

func (s *joinSite) release(yaml string) string {
	s.t.Helper()
	var report dryRun
	s.check(json.Unmarshal([]byte(s.join(yaml, "--dry-run", "--json").wantExit(0).stdout.String()), &report))
	return report.Release.String()
}

func TestChangedJoinEndsAsFromScratch(t *testing.T) {
	t.Parallel()
	eachEnvelope(t, kafkatest.Fake, editTheJoin)
}

func editTheJoin(s changingJoin) {
	s.putRows("orders", "1", `{"n":1,"b":"x"}`, "2", `{"n":2,"b":"y"}`)
	s.putRows("lines", "a", `{"o":1,"q":1}`, "b", `{"o":1,"q":2}`, "c", `{"o":2,"q":3}`)
	s.putRows("notes", "m", `{"o":2}`)
	s.putRows("buyers", "x", `{"v":1}`, "y", `{"v":2}`)
	const (
		lines, notes  = "{topic: ~lines, on: o, as: l, fields: q", "{topic: ~notes, on: o, as: t}"
		picked, buyer = "fields: n\n", "lookups: {topic: ~buyers, on: b, as: by"
	)
	for _, step := range []struct {
		yaml     string
		keeps    string // how the names of some stores start that it does not build again
		one, two string
	}{
		{"children: " + lines + "}", "", `{"n":1,"b":"x","l":[{"q":1},{"q":2}]}`, `{"n":2,"b":"y","l":[{"q":3}]}`},
		{picked + "children: " + lines + ", order_by: -q}", "l-", `{"n":1,"l":[{"q":2},{"q":1}]}`, `{"n":2,"l":[{"q":3}]}`},
		{picked + "where: n > 1\nchildren: " + lines + "}", "l-", "", `{"n":2,"l":[{"q":3}]}`},
		{picked + "children: [" + notes + ", " + lines + "}]", "l-", `{"n":1,"t":[],"l":[{"q":1},{"q":2}]}`, `{"n":2,"t":[{"o":2}],"l":[{"q":3}]}`},
		{picked + "children: [" + notes + ", " + lines + ", where: q == 2}]", "t-", `{"n":1,"t":[],"l":[{"q":2}]}`, `{"n":2,"t":[{"o":2}],"l":[]}`},
		{picked + "children: " + notes + "\n" + buyer + "}", "t-", `{"n":1,"t":[],"by":{"v":1}}`, `{"n":2,"t":[{"o":2}],"by":{"v":2}}`},
		{picked + "where: n < 2\nchildren: " + notes + "\n" + buyer + ", where: v > 1}", "t-", `{"n":1,"t":[],"by":null}`, ""},
		{"children: " + lines + "}", "", `{"n":1,"b":"x","l":[{"q":1},{"q":2}]}`, `{"n":2,"b":"y","l":[{"q":3}]}`},
	} {
		yaml := "parent: ~orders\nto: ~out\n" + step.yaml
		if plan := s.release(yaml); step.keeps != "" && (strings.Contains(plan, "\nstore "+step.keeps) || !strings.Contains(plan, "output "+s.Prefix+"out: write")) {
			s.t.Errorf("the plan of\n%s\nis\n%s", yaml, plan)
		}
		want := map[string]string{"1": step.one, "2": step.two}
		maps.DeleteFunc(want, func(_, family string) bool { return family == "" })
		p := s.join(yaml)
		s.await(p, want)
		s.settled(p)
		p.stop()
		s.await(p, want)
		if plan := s.release(yaml); plan != "nothing changes" {
			s.t.Errorf("after it has run its plan is\n%s", plan)
		}
	}
}

func TestChangedAvroJoinWritesEveryFamilyInItsNewSchema(t *testing.T) {
	t.Parallel()
	s := smallShop(t)
	p := s.join(ordersWithLines)
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"order_id": 1, "product": "tea"}]}`})
	p.stop()

	p = s.join(strings.Replace(ordersWithLines, "as: lines", "as: lines, fields: order_id, lookups: {topic: ~products, on: product, as: item}", 1))
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"order_id": 1, "item": {"name": "Tea"}}]}`})
}

func TestJoinReadsATopicAgainUnderAnotherKeyFormat(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]bool{"pinned": false, "as the first release left it": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSeatSite(t, kafkatest.Fake(t))
			s.putText("seats", "abcd", `{}`)
			s.putText("tickets", "1", `{"t":"x","seat":1633837924}`) // the parent's key as an int
			const yaml = "parent: ~seats\nto: ~out\nchildren: {topic: ~tickets, on: seat, as: tickets, fields: t}\n"
			p := s.join(yaml)
			s.await(p, map[string]string{"abcd": `{"tickets":[]}`})
			s.settled(p)
			p.stop()
			if forget {
				s.forgetPins()
			}
			if plan := s.release(yaml); plan != "nothing changes" {
				t.Errorf("the same file's plan is\n%s", plan)
			}
			s.await(s.join(yaml+"topics: {~seats: {key_format: int}}"), map[string]string{"abcd": `{"tickets":[{"t":"x"}]}`})
		})
	}
}

func TestOrdinaryJoinIsNotRerouted(t *testing.T) {
	t.Parallel()
	formatted := func(format string) func(*joinSite, string) avroWriter {
		return func(*joinSite, string) avroWriter {
			return func(n string) []byte { return []byte(strings.ReplaceAll(format, "#", n)) }
		}
	}
	avro := func(schema, format string) func(*joinSite, string) avroWriter {
		return func(s *joinSite, topic string) avroWriter {
			write := s.schema(topic+"-key", schema)
			return func(n string) []byte { return write(strings.ReplaceAll(format, "#", n)) }
		}
	}
	long := func(s *joinSite, _ string) avroWriter {
		return func(text string) []byte {
			n, err := strconv.ParseInt(text, 10, 64)
			s.check(err)
			return binary.BigEndian.AppendUint64(nil, uint64(n))
		}
	}
	for name, c := range map[string]struct {
		keys   func(*joinSite, string) avroWriter
		on, id string
	}{
		"a number":       {formatted("#"), "id", "#"},
		"text":           {formatted("k#"), "id", `"k#"`},
		"a JSON string":  {formatted(`"k#"`), "id", `"k#"`},
		"a JSON object":  {formatted(`{"id": #}`), "id", "#"},
		"JSON composite": {formatted(`{"r":"e:#","id":#}`), "[r, id]", "#"},
		"Connect's JSON": {formatted(`{"schema":{"type":"struct"},"payload":{"id":#}}`), "id", "#"},
		"a binary long":  {long, "id", "#"},
		"an Avro long":   {avro(`"long"`, "#"), "id", "#"},
		"an Avro string": {avro(`"string"`, `"k#"`), "id", `"k#"`},
		"Avro composite": {avro(avroRecord("Key", `r "string"`, `id "long"`), `{"r":"e:#","id":#}`), "[r, id]", "#"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
			parent, child, want := c.keys(s, "orders"), c.keys(s, "lines"), map[string]string{}
			for n := range strings.FieldsSeq("0 1 -1 7 -62 61 123 1000 99999 -70000 12345678901") {
				row := strings.ReplaceAll(`{"r":"e:#","id":`+c.id+"}", "#", n)
				s.put("orders", parent(n), []byte(`{}`))
				s.put("lines", child(n), []byte(row))
				want[string(parent(n))] = `{"lines":[` + row + `]}`
			}
			yaml := strings.Replace(ordersWithLines, "order_id", c.on, 1)
			if name == "a binary long" {
				yaml += "topics: {~orders: {key_format: long}, ~lines: {key_format: long}}"
			}
			p := s.join(yaml)
			s.await(p, want)
			if d := s.settled(p); len(d.Rerouted) > 0 {
				t.Errorf("it reroutes %q:\n%s", d.Rerouted, p.output())
			}
		})
	}
}

func TestJoinAndVerifyFollowTopicsThatGrow(t *testing.T) {
	t.Parallel()
	eachEnvelope(t, kafkatest.Fake, growTheTopics)
}

func growTheTopics(s changingJoin) {
	connect := func() *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		s.check(err)
		s.t.Cleanup(client.Close)
		return client
	}
	producer, want, at := connect(), map[string]string{}, time.Now()
	put := func(topic string, partitions int32, key, row string) {
		at = at.Add(time.Millisecond)
		s.check(producer.ProduceSync(s.t.Context(), &kgo.Record{
			Topic: s.Prefix + topic, Partition: task.Murmur2.Place([]byte(key), partitions), Timestamp: at,
			Key: []byte(key), Value: append([]byte(nil), s.envelope(row)...),
		}).FirstErr())
	}
	for n := range 20 {
		key, line := fmt.Sprint(n), fmt.Sprintf(`{"order_id":%d}`, n)
		put("orders", 2, key, `{"v":1}`)
		put("lines", 3, key, line)
		want[key] = `{"v":1,"lines":[` + line + `]}`
	}
	p := s.join(ordersWithLines)
	s.await(p, want)
	p.stop()

	for _, topic := range []string{"orders", "lines", "out"} {
		_, err := s.Admin.UpdatePartitions(s.t.Context(), 7, s.Prefix+topic)
		s.check(err)
		kafkatest.Eventually(s.t, "the topic has grown", func() bool {
			ends, err := s.Admin.ListEndOffsets(s.t.Context(), s.Prefix+topic)
			return err == nil && ends.Error() == nil && len(ends[s.Prefix+topic]) == 7
		})
	}
	producer, at = connect(), time.Now().Add(time.Second)
	for n := range 20 {
		switch key := fmt.Sprint(n); n % 3 {
		case 0:
			put("orders", 7, key, "")
			delete(want, key)
		case 1:
			put("orders", 7, key, `{"v":2}`)
			put("lines", 7, key, "")
			want[key] = `{"v":2,"lines":[]}`
		}
	}
	weir(s.t, s.args("verify", ordersWithLines)...).wantExit(1)
	p = s.join(ordersWithLines)
	s.await(p, want)
	s.settled(p)
	weir(s.t, s.args("verify", ordersWithLines)...).wantExit(0)
	weir(s.t, on(s.Cluster, "describe", "--app-id", s.Prefix+"join")...).wantExit(0, "rerouted inputs: "+s.Prefix+"lines, "+s.Prefix+"orders")
	weir(s.t, on(s.Cluster, "doctor", "--app-id", s.Prefix+"join")...).wantExit(0)
}

func TestJoinLeavesNoStrayRowAfterAResetOrAGeneration(t *testing.T) {
	t.Parallel()
	rebuildTheJoin(t, kafkatest.Fake(t))
}

func rebuildTheJoin(t *testing.T, c *kafkatest.Cluster) {
	s := newJoinSite(t, c, "orders", "lines")
	command := func(args ...string) *process { return weir(t, on(c, append(args, "--app-id", s.Prefix+"join")...)...) }
	s.putText("orders", "1", `{"n":1}`, "2", `{"n":2}`, "3", `{"n":3}`)
	s.putText("lines", "a", `{"order_id":9,"all":[9]}`)
	want := map[string]string{"1": `{"n":1,"lines":[]}`, "2": `{"n":2,"lines":[]}`, "3": `{"n":3,"lines":[]}`}
	first := s.join(ordersWithLines)
	s.await(first, want)

	fewer := ordersWithLines + "where: n > 1"
	s.join(fewer, "--generation", "2", "--dry-run").wantExit(0, "build everything beside generation 1")
	s.join(strings.Replace(ordersWithLines, "order_id", "all", 1), "--generation", "2").wantExit(1, "cannot be used")
	command("describe").wantExit(0, "generation 2 is building", "yet to take over from generation 1", "staged outputs: "+s.Prefix+"out")
	command("reset", "--generation", "0", "--yes").wantExit(2, "--generation is 0")
	command("reset", "--generation", "2", "--yes", "--wait", "1m").wantExit(0, "group "+s.Prefix+"join.g2", "is abandoned")

	second := s.join(fewer, "--generation", "2", "--internal-partitions", "5")
	delete(want, "1")
	s.await(second, want)
	first.wantExit(0)
	s.settled(second)
	command("describe").wantExit(0, "generation: 2")
	command("reset", "--generation", "2", "--yes").wantExit(1, "serves")
	s.join(ordersWithLines).wantExit(1, "run with --generation at 2")
	second.stop()

	s.putText("orders", "2", "")
	command("reset", "--yes", "--wait", "1m").wantExit(0, "--existing-rows take-over")
	s.join(fewer).wantExit(1, "--existing-rows: take-over")
	delete(want, "2")
	s.await(s.join(fewer, "--existing-rows", "take-over"), want)
}
