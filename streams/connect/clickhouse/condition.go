package clickhouse

import (
	"errors"
	"fmt"
)

// missing is the condition that leaves out the rows which the table has. No other insert of
// the partition runs beside the one that has it, or can later, so what the table shows is final.
func (w *writer) missing(s *span) string {
	return fmt.Sprintf(" AND toInt64(%s) NOT IN (SELECT toInt64(%s) FROM %s WHERE %s AND toInt64(%[2]s) < %[5]d)",
		inputName(columnNamed(s.block.columns, offsetColumn)), offsetColumn, quote(w.table.name), s.rowsFrom(s.offset), s.next)
}

const shadowedText = "a row of another program has one of the keys"

var errShadowed = errors.New(shadowedText)

// unshadowed is the condition that fails a mirror's replay if a row of the user's own has one of
// its keys. The replay would either lose to that row or remove it.
func (w *writer) unshadowed(s *span) string {
	t := w.table
	if t.mode != Mirror || s.offset >= s.metadata.FloorFrom || !t.has(partitionColumn) || w.seen.partitions[unwritten].Rows == 0 {
		return ""
	}
	var sent, stored []string
	for i, c := range s.block.columns {
		if t.inKey(c.name) && !t.owns(c.name) {
			sent, stored = append(sent, s.block.asStored(i)), append(stored, quote(c.name))
		}
	}
	return fmt.Sprintf(" AND throwIf(%s IN (SELECT %s FROM %s FINAL WHERE %s = %d), '%s') = 0",
		hashOf(sent), hashOf(stored), quote(t.name), partitionColumn, unwritten, shadowedText)
}

// asStored is the value that the table makes of a column of the block.
func (b *block) asStored(place int) string {
	return fmt.Sprintf("CAST(%s, %s)", inputName(place), literal(b.columns[place].String()))
}

// shadowed explains an insert that the condition of unshadowed has failed.
func (w *writer) shadowed(s *span) error {
	t := w.table
	return fmt.Errorf("another program has inserted into table %q, and some of its rows have keys of topic %q. "+
		"Copy those that you need and run the statement below, which deletes all its rows, and the sink writes the topic's again; or %s\n  DELETE FROM %s WHERE %s = %d",
		t.name, s.fence.Topic, startOver(t.app), quote(t.name), partitionColumn, unwritten)
}
