package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/shell"
	"github.com/weirstreams/weir/streams/connect"
)

// A reloadError says why the stream cannot keep a topic equal to its table.
type reloadError string

func (e reloadError) Error() string { return string(e) }

func reloadCommand(appID, table string) string {
	return fmt.Sprintf("weir source postgres reload %s --app-id %s", shell.Word(table), appID)
}

// claim makes a relation's changes those of a table, unless they are another's.
func (s *tableSet) claim(t *table, relation uint32) error {
	if t.progress != nil && t.Relation != relation && s.byRelation[t.Relation] == t {
		delete(s.byRelation, t.Relation) // first, since two tables may have swapped their names
		s.reloadNow(t, anotherTable)
	}
	if other := s.byRelation[relation]; other != nil && other != t {
		return fmt.Errorf("it is the table that the source knows as %q; name it once", other.name)
	}
	s.byRelation[relation] = t
	return nil
}

const anotherTable = "another table has taken its name"

// adopt takes on what a job has prepared.
func (s *tableSet) adopt(ctx context.Context, t *table, p *setup) error {
	if err := s.commits.producer.admit(p.out); err != nil {
		return err
	}
	last := t.setup
	t.setup = p
	if last == nil || last.relation.quoted != p.relation.quoted || !last.shape.sameCatalog(p.shape) {
		s.logSetup(t, last)
	}
	if p.fresh {
		s.startAfresh(t)
		// It is stored at once, since a topic with records that no checkpoint knows of is refused, and aborted records count.
		if err := s.commits.commit(ctx); err != nil {
			return err
		}
	} else {
		s.compare(t)
	}
	if state := t.workState(); state != connect.Following && (t.state != connect.Parked || last == nil || p.fresh) {
		s.setState(t, state)
	}
	return nil
}

// startAfresh starts a table where the stream is, which is before its load's snapshot.
func (s *tableSet) startAfresh(t *table) {
	if t.progress != nil {
		s.link.Logger.Warn("the table has a new topic, and is loaded afresh", "table", t.name, "topic", t.setup.Topic)
	}
	c := s.commits.checkpoint
	t.progress = &progress{binding: t.setup.binding, Position: position{LSN: max(s.commits.streamLSN, c.needed())}, Request: c.requests[t.name]}
	t.history = nil
	t.skipBacklog()
	c.Tables[t.name] = t.progress
	s.takeShape(t)
	s.commits.commitWithin(shortDelay)
}

// compare has a table reloaded if its new setup calls for that. The catalog is ahead of
// the stream, so the table keeps its old shape for as long as the stream's changes have it.
func (s *tableSet) compare(t *table) {
	p, was := t.setup, t.binding
	t.binding = p.binding
	if p.TopicID == kafka.NoID {
		t.TopicID = was.TopicID
	}
	if t.TopicID != was.TopicID || t.Settings != was.Settings {
		s.commits.commitWithin(longDelay)
	}
	if why := p.reloadReason(was); why != "" {
		s.reloadNow(t, why)
	}
	known := t.shape != nil && s.options.choiceFor(t.name, p.shape).allows(t.shape, p.shape)
	if known && p.shape.unchangedFrom(t.shape) {
		p.shape = t.shape
		return
	}
	why := p.shape.reloadReason(t.shape)
	if !t.Loaded || len(t.Parts) > 1 {
		// The parts of a load are ranges of keys, whose order may have changed.
		s.reloadNow(t, cmp.Or(why, "it was altered while it was loaded"))
	} else if why != "" {
		s.reloadAfterBacklog(t, why)
	}
	if !known || !t.Loaded || t.reloadDue() || s.options.Mode == Poll {
		s.takeShape(t)
	}
}

// reloadReason says why a topic that was written under an earlier binding cannot go on from the stream, or returns "".
func (b binding) reloadReason(was binding) string {
	switch {
	case b.Relation != was.Relation:
		return anotherTable
	case b.Membership != was.Membership:
		return "it was out of the publication, so changes were missed"
	case b.Settings != was.Settings && was.Settings != "":
		return "the publication was altered, so changes may have been missed"
	case !slices.Equal(b.Key, was.Key):
		return fmt.Sprintf("its key was %q and is now %q", was.Key, b.Key)
	case b.KeySchema != was.KeySchema:
		return "its key has a new type or schema id"
	case b.Cursor != was.Cursor:
		return fmt.Sprintf("it was polled by column %q, and is now by %q", was.Cursor, b.Cursor)
	case b.Trimmed != was.Trimmed:
		return "records were deleted from its topic"
	}
	return ""
}

// takeShape makes the shape that was last found the table's own.
func (s *tableSet) takeShape(t *table) {
	if t.shape != t.setup.shape {
		t.shape, t.described = t.setup.shape, nil
		s.commits.commitWithin(longDelay)
	}
}

// reloadAfterBacklog has a table reloaded once the changes that are waiting in the slot have been delivered.
func (s *tableSet) reloadAfterBacklog(t *table, why string) {
	switch {
	case s.options.Mode == Poll || !t.Loaded:
		s.reloadNow(t, why)
	case t.Reload == nil:
		t.backlogEnd = 0
		s.setReload(t, &reload{Why: why, AfterBacklog: true})
	}
}

// reloadNow has a table reloaded without the changes that are waiting in the slot, which the reload covers.
func (s *tableSet) reloadNow(t *table, why string) {
	if t.Reload == nil && !t.Loaded && t.After == nil {
		return // its load has sent nothing yet
	}
	if t.Reload != nil && !t.Reload.Routine && !t.comparing {
		why = t.Reload.Why
	}
	t.skipBacklog()
	s.setReload(t, &reload{Why: why})
}

// setReload always takes a new reload, so that one which is under way does not pass for it.
func (s *tableSet) setReload(t *table, r *reload) {
	if t.Reload == nil || t.Reload.Why != r.Why {
		s.link.Logger.Info(string(connect.Reloading), "table", t.name, "topic", t.Topic, "because", r.Why)
	}
	t.Reload, t.due = r, time.Now()
	s.commits.commitWithin(shortDelay)
	if t.state != connect.Parked {
		s.setState(t, connect.Reloading)
	}
}

// takeRequest has a table reloaded if that has been asked for since it last was.
func (s *tableSet) takeRequest(t *table) {
	id := s.commits.checkpoint.requests[t.name]
	if t.progress == nil || id == t.Request {
		return
	}
	t.Request = id
	s.commits.commitWithin(shortDelay)
	if t.comparing || t.state == connect.Parked || s.commits.checkpoint.Parked[t.name] != "" {
		s.reloadNow(t, askedFor)
	} else {
		s.reloadAfterBacklog(t, askedFor)
	}
}

// passBacklog ends the backlog of a table that has come to its end. It goes on flowing until its reload begins.
func (s *tableSet) passBacklog(t *table) {
	if t.backlogEnd == 0 || t.setup == nil || t.Position.LSN < t.backlogEnd {
		return
	}
	t.backlogEnd = 0
	s.takeShape(t)
	if t.Reload != nil && t.Reload.AfterBacklog {
		s.setReload(t, &reload{Why: t.Reload.Why})
	}
}

// logSetup says what a table's topic will lack. last is the setup before, or nil.
func (s *tableSet) logSetup(t *table, last *setup) {
	p, log := t.setup, s.link.Logger.With("table", t.name)
	if last != nil && last.Relation == p.Relation && last.relation.quoted != p.relation.quoted {
		log.Info("following the table under its new name", "name", p.relation.quoted)
	}
	if generated := p.relation.generated; len(generated) > 0 {
		log.Warn("generated columns are left out, since replication does not send them", "columns", strings.Join(generated, ", "))
	}
	if excluded := p.shape.excluded(); len(excluded) > 0 {
		log.Info("leaving out columns", "columns", strings.Join(excluded, ", "))
	}
}
