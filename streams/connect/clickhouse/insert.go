package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// insert sends a span whose intent is committed and whose fence is raised.
func (w *writer) insert(ctx context.Context, s *span) error {
	if len(s.records) == 0 {
		return nil
	}
	err := w.send(ctx, s, s.token(), "")
	if err != nil || s.note.Since == s.fence.Epoch || !w.table.showsOffsets() {
		return err
	}
	// A table that is not replicated notes a token just before it takes the part. A server
	// that died between the two has dropped this repeat, and does not have the rows. No
	// other insert of the partition runs now, or can later, so what the table shows is final.
	missing := fmt.Sprintf(" AND %s NOT IN (SELECT %s FROM %s WHERE %s = {partition:Int32} AND %[2]s >= {from:Int64} AND %[2]s < {until:Int64})",
		inputName(columnNamed(s.block.columns, offsetColumn)), offsetColumn, quote(w.table.name), partitionColumn)
	err = w.send(ctx, s, fmt.Sprintf("%s again %d", s.token(), s.fence.Epoch), missing)
	if refusesRow(err) {
		return errors.New(err.Error()) // the span may be in the table by now, so it must not be narrowed
	}
	return err
}

// send waits for any insert of the same partition that passed its guard before the fence
// rose. All have one query id, and the server runs one query of an id at a time.
func (w *writer) send(ctx context.Context, s *span, token, condition string) error {
	var names, inputs []string
	for i, c := range s.block.columns {
		names, inputs = append(names, quote(c.name)), append(inputs, inputName(i)+" "+c.sent().String())
	}
	r := request{
		sql: fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM input(%s) WHERE %s%s FORMAT Native\n",
			quote(w.table.name), strings.Join(names, ", "), literal(strings.Join(inputs, ", ")), guard, condition),
		values: s.fence.guardValues(w.table.name),
		settings: url.Values{
			"insert_deduplication_token": {token},
			"query_id":                   {fmt.Sprintf("weir %s %s %d", s.fence.App, s.fence.TopicID, s.fence.Partition)},
		},
		data: s.block.native(),
	}
	r.values["from"], r.values["until"] = fmt.Sprint(s.offset), fmt.Sprint(s.next)
	for tries := 1; ; tries++ {
		_, err := w.server.do(ctx, r)
		if tries > 1 {
			w.link.Waiting("")
		}
		if err == nil {
			return nil
		}
		if codeOf(err) == queryStillRuns {
			w.link.Waiting(fmt.Sprintf("an earlier insert of partition %d is still running", s.fence.Partition))
			if retry.Pause(ctx, w.link.Logger, "an earlier insert to end", err, tries) == nil {
				continue
			}
		}
		return fmt.Errorf("cannot insert into table %q: %w", w.table.name, err)
	}
}
