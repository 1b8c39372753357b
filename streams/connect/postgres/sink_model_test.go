//go:build integration

package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/dbtest"
)

// A modelColumn is one of a table that is written again after each change, as a source does it.
type modelColumn struct {
	number, kind int
	name         string
	former       []string
}

var modelKinds = []struct {
	avro, declared string
	value          func(n int) (avro any, text string)
}{
	{`"int"`, "integer", func(n int) (any, string) { return n, fmt.Sprint(n) }},
	{`"long"`, "bigint", func(n int) (any, string) { return n << 40, fmt.Sprint(n << 40) }},
	{`"string"`, "text", func(n int) (any, string) { return fmt.Sprint("s", n), fmt.Sprint("s", n) }},
	{`"boolean"`, "boolean", func(n int) (any, string) { return n%2 == 0, fmt.Sprint(n%2 == 0) }},
	{decimal(5, 2), "numeric(5,2)", func(n int) (any, string) { return []byte{byte(n)}, fmt.Sprintf("0.%02d", n) }},
	{avroDate, "date", func(n int) (any, string) { return n, time.Unix(int64(n)*86400, 0).UTC().Format(time.DateOnly) }},
}

// alterModel adds, drops, renames or retypes a column. Few names make for clashes, and for schemas that come back.
func alterModel(random *rand.Rand, columns []modelColumn, step int) []modelColumn {
	name := string(rune('a' + random.IntN(4)))
	taken := slices.ContainsFunc(columns, func(c modelColumn) bool { return c.name == name })
	if len(columns) == 0 || !taken && random.IntN(3) == 0 {
		return append(columns, modelColumn{number: step, kind: random.IntN(len(modelKinds)), name: name})
	}
	i := random.IntN(len(columns))
	switch c := &columns[i]; {
	case random.IntN(6) == 0:
		return slices.Delete(columns, i, i+1)
	case taken:
		c.kind = random.IntN(len(modelKinds))
	default:
		c.name, c.former = name, slices.Compact(slices.Sorted(slices.Values(append(c.former, c.name))))
	}
	return columns
}

func modelFields(columns []modelColumn) (fields []string) {
	used := map[string]bool{}
	for _, c := range columns {
		used[c.name] = true
	}
	for _, c := range columns {
		var aliases []string
		for _, name := range c.former {
			if !used[name] {
				used[name], aliases = true, append(aliases, `"`+name+`"`)
			}
		}
		fields = append(fields, fmt.Sprintf(`{"name":%q,"aliases":[%s],"sqlNumber":%d,"type":["null",%s],"default":null}`,
			c.name, strings.Join(aliases, ","), c.number, modelKinds[c.kind].avro))
	}
	return fields
}

func TestKafkaSinkEndsEqualToATableThatIsAlteredAtRandom(t *testing.T) {
	t.Parallel()
	const partitions, keys, steps = 4, 16, 60
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	r := newSinkRig(t, dbtest.NewPostgres(t), "altered", partitions)
	r.config.ClientOptions = []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)}
	s, other := r.start(), r.start()
	s.until("both are members", func() bool { return r.stable(2) })
	var (
		key     = r.schema("id int")
		began   = time.Now().Add(-time.Hour)
		columns []modelColumn
		want    []string
		held    [partitions][]*kgo.Record // so that some partitions are many schemas behind
	)
	for step := range steps {
		columns, want = alterModel(random, columns, step), nil
		value := r.schema(modelFields(columns)...)
		for id := range keys {
			values, texts := []any{}, []string{fmt.Sprint(id)}
			for _, c := range columns {
				v, text := modelKinds[c.kind].value(random.IntN(100))
				values, texts = append(values, v), append(texts, text)
			}
			want = append(want, strings.Join(texts, "/"))
			p := task.Murmur2.Place(key(id), partitions)
			held[p] = append(held[p], &kgo.Record{Topic: r.options.Topic, Key: key(id), Value: value(values...), Timestamp: began.Add(time.Duration(step) * time.Second)})
		}
		for p := range held {
			n := len(held[p])
			if step < steps-1 {
				n = random.IntN(n+1) * random.IntN(2) / (1 + p)
			}
			r.check(r.kafka.Client.ProduceSync(t.Context(), held[p][:n]...).FirstErr())
			held[p] = held[p][n:]
		}
		if step > 0 {
			s.until("it has written what was sent", func() bool { return other.ended() || r.written() })
		}
	}
	if other.ended() {
		t.Fatal(other.err)
	}
	selected := []string{"id"}
	for _, c := range columns {
		selected = append(selected, c.name+"::text")
		if declared := modelKinds[c.kind].declared; declared != "integer" { // which may stay a bigint
			s.await("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'altered'::regclass AND attname = '"+c.name+"'", declared)
		}
	}
	s.await("SELECT concat_ws('/', "+strings.Join(selected, ", ")+") FROM altered ORDER BY id", want...)
	r.want("SELECT DISTINCT count(*)::text FROM altered, jsonb_each(jsonb_strip_nulls(to_jsonb(altered))) GROUP BY id", fmt.Sprint(len(selected)))
}

// written is caughtUp for a topic that may have empty partitions, of which the group hears late.
func (r *sinkRig) written() bool {
	ends, err := r.kafka.Admin.ListEndOffsets(r.Context(), r.options.Topic)
	r.check(err)
	var sum int64
	for _, end := range ends[r.options.Topic] {
		sum += end.Offset
	}
	return r.db.Texts("SELECT coalesce(sum(next_offset), 0)::text FROM weir_sink_progress")[0] == fmt.Sprint(sum)
}
