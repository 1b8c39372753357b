package jobs

import (
	"context"
	"fmt"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// visitJudge checks that each click comes out once, with its key and time, and with
// the row that its user had at that time.
type visitJudge struct {
	schemas writerSchemas
	events  []event // that are loaded
	seen    []bool  // for each of them

	doubled, extra, wrong, unreadable fault
}

func newVisitJudge(registry *sr.Client) *visitJudge {
	return &visitJudge{
		schemas:    writerSchemas{registry, map[int]*avro.Schema{}},
		doubled:    fault{what: "doubled"},
		extra:      fault{what: "unexpected"},
		wrong:      fault{what: "wrong"},
		unreadable: fault{what: "unreadable"},
	}
}

func (v *visitJudge) expect(ev event) {
	v.events, v.seen = append(v.events, ev), append(v.seen, false)
}

func (v *visitJudge) see(ctx context.Context, r *kgo.Record) error {
	var schema *avro.Schema
	schemaID, body, err := new(sr.ConfluentHeader).DecodeID(r.Value)
	if err == nil {
		if schema, err = v.schemas.lookUp(ctx, schemaID); err != nil {
			return err
		}
	}
	if got, ok := decodeVisit(schema, body); ok {
		v.compare(r, got)
	} else {
		v.unreadable.add(func() string { return placeOf(r) })
	}
	return nil
}

func decodeVisit(schema *avro.Schema, body []byte) (got visit, ok bool) {
	if schema == nil {
		return got, false
	}
	rest, err := schema.Decode(body, &got)
	return got, err == nil && len(rest) == 0
}

func (v *visitJudge) compare(r *kgo.Record, got visit) {
	id := int(got.ClickID)
	where := func() string { return fmt.Sprintf("click %d at %s", id, placeOf(r)) }
	switch {
	case id < 0 || id >= len(v.seen) || v.events[id].isRow:
		v.extra.add(where)
	case v.seen[id]:
		v.doubled.add(where)
	default:
		v.seen[id] = true
		ev := v.events[id]
		if want := visitOf(id, ev); got != want || string(r.Key) != userID(ev.user) || r.Timestamp.UnixMilli() != ev.time {
			v.wrong.add(func() string {
				return fmt.Sprintf("%q has %+v at %d, want %q with %+v at %d", r.Key, got, r.Timestamp.UnixMilli(), userID(ev.user), want, ev.time)
			})
		}
	}
}

func (v *visitJudge) faults() []fault {
	missing := fault{what: "missing"}
	for id, seen := range v.seen {
		if !seen && !v.events[id].isRow {
			missing.add(func() string { return fmt.Sprintf("click %d", id) })
		}
	}
	return []fault{missing, v.doubled, v.extra, v.wrong, v.unreadable}
}
