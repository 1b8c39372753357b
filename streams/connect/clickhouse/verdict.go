package clickhouse

import "math"

// A verdict is what an audit finds of one partition.
type verdict struct {
	loss     string // how the table shows that it may lack rows, or ""
	end      bool   // its last rows are among them
	middle   bool   // others may be
	mutated  bool   // those that it has may have other values
	restored bool   // the server as a whole has gone back, and so have the table's views
	replay   replay
	from     *int64 // the first offset that an appended table lacks, if that is known

	foreign string // a condition that holds of some rows of another program's, or ""
}

// mutatedSince reports whether someone has changed rows. A mutation that comes with a
// change of the definition is taken to be part of that, unless a column has gone.
func (s survey) mutatedSince(l look) bool {
	if l.First == 0 {
		return false
	}
	altered := s.Shape != l.Shape || s.Altering || l.Altering
	return s.Columns < l.Columns || !altered && (s.Mutation > l.Mutation || s.Patched > l.Patched)
}

// shrunkSince reports whether the table as a whole has less than merges and its TTL can have left it.
func (t *table) shrunkSince(s survey, l look) bool {
	if t.cancelsRows() || (s.At != 0 || l.At != 0) && s.Shape != l.Shape { // the TTL may be another
		return false
	}
	var kept tally
	for i, horizon := range horizons {
		if s.At <= l.At+horizon && (s.At == 0 || horizon > 0) {
			kept = l.Kept[i]
			break
		}
	}
	return covered(s.parts, l.Newest) < kept.Blocks ||
		covered(s.parts, math.MaxInt64) < kept.Blocks+l.Added.Blocks ||
		t.mode == Append && t.keepsEachRow() && s.Kept[0].Rows < kept.Rows+l.Added.Rows ||
		(s.Newest == l.Newest || s.Ends != 0 && s.Ends == l.Ends) && s.Digest != 0 && l.Digest != 0 && s.Digest != l.Digest
}

func (w *writer) judge(p *partition, held holding) (v verdict) {
	t, m, seen := w.table, p.metadata, w.seen
	var (
		restarted = m.Started != 0 && !sameStart(m.Started, seen.Started)
		mutated   = seen.mutatedSince(m.look)
		shrunk    = t.shrunkSince(seen, m.look)
		cut       = m.First > 0 && (seen.First == 0 || seen.First > m.First)
		shorter   = seen.Newest < m.Newest && !mutated
		keeps     = !t.shedsRows()
	)
	v = verdict{end: held.Last < m.Last, mutated: mutated, restored: restarted && !cut && !mutated, replay: m.Replay, foreign: w.foreign(p, held)}
	if !w.witnesses(p) {
		v.end = shorter
	}
	if t.mode == Mirror {
		// A partition's last row also goes when its key moves to another.
		v.end = v.end && !mutated && (restarted || keeps && (shorter || seen.First == 0))
		// A server that has gone back lacks the end and nothing else.
		v.middle = shrunk && (!v.restored || !v.end && !shorter)
		// A replay would reset the user's own columns, so a mutation is left to the comparison.
		if v.replay == "" && (mutated && !t.keepsRecords() || v.middle || cut && keeps || restarted && !t.durable()) {
			v.replay = replayPending
		}
		switch {
		case v.end && held.Last == 0:
			v.loss, v.replay = "it has none of them", ""
		case v.end:
			v.loss = "its last rows are gone"
		case v.replay == replayDue || v.replay == replayPending && p.offset >= p.end && m.Until == 0:
			v.loss, v.restored, v.replay = "it was mutated or has lost parts, or its server has restarted and it does not set "+fsyncSettings, false, replayDue
		}
		return v
	}
	v.end = v.end && (keeps || restarted)
	v.middle = shrunk
	if keeps && w.witnesses(p) { // the rest of the table may be the user's own
		v.middle = held.Rows < m.Rows
	}
	switch {
	case v.end:
		v.loss = "its last rows are gone"
	case v.middle:
		v.loss = "it has fewer than were written"
	case mutated && !t.keepsRecords(): // any other is left to the comparison
		v.loss = "it was mutated"
	}
	return v
}

// foreign looks for rows that the sink has not written. In a table of the user's own, only those count that would stand in for the topic's.
func (w *writer) foreign(p *partition, held holding) string {
	m := p.metadata
	switch {
	case m.Shape != 0 && w.seen.Strays > m.Strays:
		return w.table.stray()
	case !w.witnesses(p):
	case held.Last > p.logEnd():
		return p.rowsFrom(p.logEnd())
	case m.Exact && w.table.created() && !w.table.shedsRows() && held.Rows > m.Rows:
		return p.rowsFrom(0)
	}
	return ""
}
