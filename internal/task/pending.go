package task

// Pending counts the keys whose changes a task has taken and not yet passed on.
type Pending struct {
	Keys     int64 // that wait for their turn
	HeldBack int64 // that failed, and wait for their next change or a restart
}

// CountPending adds a step that has such keys.
func (t *Task) CountPending(count func() Pending) { t.pending = append(t.pending, count) }

// Pending adds up the steps' counts. Windows and timers that are due count as one key,
// as it would take a scan to count them.
func (t *Task) Pending() (total Pending) {
	for _, count := range t.pending {
		p := count()
		total.Keys, total.HeldBack = total.Keys+p.Keys, total.HeldBack+p.HeldBack
	}
	if t.dueChore() != nil {
		total.Keys = max(total.Keys, 1)
	}
	return total
}
