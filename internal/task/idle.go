package task

// Sources is how all partitions of the WatermarkGroups stood at one moment, whichever
// instances read them.
type Sources struct {
	Partitions map[TopicPartition]SourceState
	Groups     []GroupState

	// Stable says that nothing will change until another record is written.
	Stable bool
}

// A SourceReading is what Kafka says of a partition.
type SourceReading struct {
	End    int64   // open transactions included
	Offset int64   // as its task has committed it
	Last   Instant // of the record before that
}

// A SourceState is a reading, and what follows from it and the earlier ones.
type SourceState struct {
	SourceReading
	Watched bool  // for long enough that the next two are known
	Aged    int64 // the records below it have been there for the group's IdleAfter
	Idle    bool  // no other has come since
}

// A GroupState is how one of the WatermarkGroups stands.
type GroupState struct {
	// Lead is the latest instant of a record that has aged. Any record that was sent
	// before that one has come by now, so an idle partition can promise no earlier one.
	Lead Instant

	// Quiet is how many milliseconds have passed since the last record, if all are committed.
	Quiet int64

	HasIdle    bool
	TablesOnly bool // see TableIdleAfter
}

// An IdleWatch finds idle partitions in a series of readings. Only a reading shows
// silence, so an outage is none. Nor is a backlog, a restore or an open transaction,
// as a task counts its partition idle only once it has reached the end.
type IdleWatch struct {
	groups     []WatermarkGroup
	leads      []Instant
	partitions map[TopicPartition]*partitionWatch
}

type partitionWatch struct {
	ends    []observedEnd // since the last that has aged, each as it was first seen
	aged    int64
	commits []SourceReading // that have yet to age
}

type observedEnd struct{ end, at int64 }

// NewIdleWatch returns one that has seen nothing.
func NewIdleWatch(groups []WatermarkGroup) *IdleWatch {
	w := &IdleWatch{groups: groups, partitions: map[TopicPartition]*partitionWatch{}}
	for range groups {
		w.leads = append(w.leads, beforeAnyRecord)
	}
	return w
}

// Interrupt is for a time without readings. Producers may have been kept waiting too, so
// silence is counted afresh.
func (w *IdleWatch) Interrupt() {
	for _, p := range w.partitions {
		p.ends = nil
	}
}

// Add takes readings of every partition, made between two wall times in milliseconds.
func (w *IdleWatch) Add(asked, answered int64, counts map[string]int32, read func(TopicPartition) SourceReading) *Sources {
	s := &Sources{Partitions: map[TopicPartition]SourceState{}, Stable: true}
	for i, group := range w.groups {
		quiet, hasIdle := int64(Never), false
		for _, topic := range group.Topics {
			for partition := range counts[topic] {
				at := TopicPartition{topic, partition}
				if w.partitions[at] == nil {
					w.partitions[at] = &partitionWatch{}
				}
				p := w.partitions[at]
				state := p.add(read(at), asked-group.IdleAfter, answered)
				s.Partitions[at], w.leads[i] = state, max(w.leads[i], p.agedInstant())
				if state.Idle && state.Offset >= state.End {
					quiet, hasIdle = min(quiet, asked-p.ends[0].at), true
				} else {
					quiet, s.Stable = 0, false
				}
			}
		}
		s.Groups = append(s.Groups, GroupState{Lead: w.leads[i], Quiet: quiet, HasIdle: hasIdle, TablesOnly: group.IdleAfter == TableIdleAfter})
	}
	return s
}

func (p *partitionWatch) add(r SourceReading, longAgo, now int64) SourceState {
	if len(p.ends) == 0 || p.ends[len(p.ends)-1].end != r.End {
		p.ends = append(p.ends, observedEnd{r.End, now})
	}
	for len(p.ends) > 1 && p.ends[1].at <= longAgo {
		p.ends = p.ends[1:]
	}
	hasAged := p.ends[0].at <= longAgo
	if hasAged {
		p.aged = p.ends[0].end
	}
	if len(p.commits) == 0 || p.commits[len(p.commits)-1].Last != r.Last {
		p.commits = append(p.commits, r)
	}
	return SourceState{SourceReading: r, Watched: hasAged, Aged: p.aged, Idle: hasAged && len(p.ends) == 1}
}

func (p *partitionWatch) agedInstant() Instant {
	latest := NoInstant
	for len(p.commits) > 0 && p.commits[0].Offset <= p.aged {
		latest, p.commits = p.commits[0].Last, p.commits[1:]
	}
	return latest
}
