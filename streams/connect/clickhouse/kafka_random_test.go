//go:build integration && unix

package clickhouse_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// A drifting field has a new name or a wider type now and then.
type drifting struct {
	names []string // the present one last
	width int
}

func (f *drifting) name() string { return f.names[len(f.names)-1] }

func (f *drifting) schema() string {
	schema := []string{integer, long, text}[f.width]
	if len(f.names) > 1 {
		schema += was(f.names[:len(f.names)-1]...)
	}
	return schema
}

func (f *drifting) value(n int) any {
	if f.width == 2 {
		return fmt.Sprint(n)
	}
	return n
}

// No row is written again for a new schema, so each value must survive each change of the table.
func TestKafkaMirrorEqualsItsTopicThroughRandomChanges(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	s := newScene(t, 3)
	s.options.Mode = clickhouse.Mirror
	outer, inner := &drifting{names: []string{"a"}}, &drifting{names: []string{"x"}}
	key, model := s.encoder("id", long), map[int]int{}
	write := func() {
		row := s.encoder(outer.name(), outer.schema(), "lines", array(record("line", inner.name(), inner.schema())))
		var records [][]byte
		for range 30 {
			id, n := random.IntN(200), random.IntN(1000)
			if n < 100 {
				records = append(records, key(id), nil)
				delete(model, id)
				continue
			}
			records, model[id] = append(records, key(id), row(outer.value(n), []any{of(inner.value(n))})), n
		}
		s.produce(records...)
	}
	write()
	sinks := []*running{s.start().catchUp(), s.start()}
	for step := range 30 {
		field := []*drifting{outer, inner}[random.IntN(2)]
		switch random.IntN(8) {
		case 0, 1:
			field.names = append(field.names, fmt.Sprint(field.names[0], step))
		case 2:
			field.width = min(field.width+1, 2)
		case 3:
			sinks[0].stop()
			sinks = append(sinks[1:], s.start())
		case 4:
			sinks[0].catchUp()
		case 5:
			if random.IntN(4) == 0 {
				s.db.Restart()
			}
		}
		write()
	}
	var want []string
	for _, id := range slices.Sorted(maps.Keys(model)) {
		want = append(want, fmt.Sprintf("%d\t%d\t%[2]d", id, model[id]))
	}
	sinks[0].catchUp().stop()
	sinks[1].stop()
	s.want(fmt.Sprintf("SELECT id, %s, lines[1].%s FROM t FINAL ORDER BY id", outer.name(), inner.name()), want...)
}
