package clickhouse

import (
	"errors"
	"fmt"
	"strings"
)

// missing is the condition that leaves out the rows which the table has. No other insert of
// the partition runs beside the one that has it, or can later, so what the table shows is final.
// After a mutation it also fails the insert if one of those rows differs from its record.
func (w *writer) missing(s *span) string {
	offset := "toInt64(" + inputName(columnNamed(s.block.columns, offsetColumn)) + ")"
	held := func(selected string) string {
		return fmt.Sprintf("(SELECT %s FROM %s WHERE %s AND toInt64(%s) < %d)", selected, quote(w.table.name), s.rowsFrom(s.offset), offsetColumn, s.next)
	}
	lacked := offset + " NOT IN " + held("toInt64("+offsetColumn+")")
	if !s.metadata.Compare {
		return " AND " + lacked
	}
	var sent, stored []string
	for i, c := range s.block.columns {
		value, name := s.block.asStored(i), quote(c.name)
		// The zero that a tombstone was given has been converted, and need not be the new type's.
		if deleted := columnNamed(s.block.columns, deletedColumn); deleted >= 0 && c.retyped() {
			const unless = "if(toUInt8(%s) = 1, '', toString(tuple(%s)))"
			value, name = fmt.Sprintf(unless, inputName(deleted), value), fmt.Sprintf(unless, deletedColumn, name)
		}
		sent, stored = append(sent, value), append(stored, name)
	}
	return fmt.Sprintf(" AND (%s) + throwIf(NOT (%[1]s) AND %s NOT IN %s, '%s') > 0", lacked, hashOf(sent), held(hashOf(stored)), changedText)
}

const changedText = "a row differs from its record"

var errChanged = errors.New(changedText)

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
		hashOf(sent), hashOf(stored), quote(t.name), partitionColumn, unwritten, changedText)
}

// asStored is the value that the table makes of a column of the block.
func (b *block) asStored(place int) string {
	return fmt.Sprintf("CAST(%s, %s)", inputName(place), literal(b.columns[place].String()))
}

// hashOf goes by way of text, in which a null is a value like any other.
func hashOf(values []string) string {
	return "cityHash64(toString(tuple(" + strings.Join(values, ", ") + ")))"
}

// changed explains an insert that one of these conditions has failed.
func (w *writer) changed(s *span) error {
	t := w.table
	if t.mode == Mirror {
		return fmt.Errorf("another program has inserted into table %q, and some of its rows have keys of topic %q. "+
			"Copy those that you need and run the statement below, which deletes all its rows, and the sink writes the topic's again; or %s\n  DELETE FROM %s WHERE %s = %d",
			t.name, s.fence.Topic, startOver(t.app), quote(t.name), partitionColumn, unwritten)
	}
	return fmt.Errorf("rows of table %q have been changed, and differ from topic %q partition %d, first between offsets %d and %d. "+
		"To keep them so, %s; or %s; or run this, and the sink writes them again:\n  DELETE FROM %s WHERE %s",
		t.name, s.fence.Topic, s.fence.Partition, s.offset, s.next, goOn, startOver(t.app), quote(t.name), s.rowsFrom(s.offset))
}
