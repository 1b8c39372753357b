//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// capped starts the command with 512 MiB for all its data. Go ends a process that needs more.
func capped(t *testing.T, args ...string) *process {
	t.Helper()
	return startProcess(t, exec.Command("sh", append([]string{"-c", `ulimit -d 524288 && exec "$0" "$@"`, program}, args...)...))
}

func nested(levels int, name string) string {
	return strings.Repeat(`{"`+name+`":`, levels) + "1" + strings.Repeat("}", levels)
}

// Each is under a megabyte, and took gigabytes or minutes to read.
func monstrousLines(s *joinSite) map[string]struct{ key, value, why string } {
	framed := func(subject, schema string, body []byte) string {
		registered, err := s.registry.CreateSchema(s.t.Context(), subject, sr.Schema{Schema: schema})
		s.check(err)
		return string(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), body...))
	}
	long := strings.Repeat("n", 90)
	wide := `{"` + strings.Repeat("n", 400_000) + `":{` + strings.Repeat(`"a":1,`, 80_000) + `"a":1}}`
	chain := framed("chain", fmt.Sprintf(`{"type":"record","name":"link","fields":[{"name":%q,"type":["null","link"]}]}`, strings.Repeat("n", 5000)),
		append([]byte(strings.Repeat("\x02", 990)), 0))
	var blocks []byte
	for range 200_000 {
		blocks = binary.AppendVarint(blocks, 4000)
	}
	nulls := framed("nulls", `{"type":"record","name":"r","fields":[{"name":"all","type":{"type":"array","items":"null"}}]}`, append(blocks, 0))
	const line = `{"order_id":1}`
	return map[string]struct{ key, value, why string }{
		"a deep key":         {nested(9990, long), line, "levels deep"},
		"a less deep key":    {nested(900, long+strings.Repeat("n", 900)), line, "a key can"},
		"a wide key":         {wide, line, "a key can"},
		"a deep Avro key":    {chain, line, "a key can"},
		"a deep value":       {"7", `{"order_id":` + nested(9990, long) + "}", "levels deep"},
		"a wide foreign key": {"7", `{"order_id":` + wide + "}", "a key can"},
		"a value of nulls":   {"7", nulls, "take no bytes"},
	}
}

func TestARecordThatWouldTakeGigabytesIsRefusedUnderTheFailurePolicy(t *testing.T) {
	t.Parallel()
	for name := range monstrousLines(newJoinSite(t, kafkatest.Fake(t))) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newJoinSite(t, kafkatest.Fake(t), "orders")
			s.CreateTopic(t, "lines", 1)
			bad := monstrousLines(s)[name]
			s.putText("orders", "1", `{"id":1}`)
			// It comes first, where the join also looks to learn about the topic.
			s.check(s.Client.ProduceSync(t.Context(), &kgo.Record{Topic: s.Prefix + "lines", Key: []byte(bad.key), Value: []byte(bad.value)}).FirstErr())
			s.putText("lines", "1", `{"order_id":1}`)
			flags := on(s.Cluster, "--parent", s.Prefix+"orders", "--child", s.Prefix+"lines", "--on", "order_id", "--as", "lines", "--to", s.Prefix+"out")
			join := append([]string{"join", "--state-dir", t.TempDir()}, flags...)

			capped(t, join...).wantExit(1, bad.why)
			p := capped(t, append(join, "--on-undecodable", "skip", "--on-error", "skip")...)
			s.await(p, map[string]string{"1": `{"id":1,"lines":[{"order_id":1}]}`})
			p.stop()

			for _, args := range [][]string{append([]string{"verify"}, flags...), on(s.Cluster, "consume", "--topic", s.Prefix+"lines", "--latest")} {
				if p := capped(t, args...); p.exitCode() > 1 {
					t.Errorf("%s exits with %d:\n%.1000s", args[0], p.exitCode(), p.stderr.String())
				}
			}
		})
	}
}

func TestProduceRefusesAKeyThatWouldTakeGigabytes(t *testing.T) {
	t.Parallel()
	var members []string
	for i := range 40_000 {
		members = append(members, fmt.Sprintf(`"a%d":1`, i))
	}
	file := kafkatest.WriteFile(t, "wide.jsonl", `{"value":{},"key":{"`+strings.Repeat("n", 400_000)+`":{`+strings.Join(members, ",")+"}}}")
	capped(t, on(kafkatest.Fake(t), "produce", "--topic", "wide", file)...).wantExit(1, "line 1", "a key can")
}
