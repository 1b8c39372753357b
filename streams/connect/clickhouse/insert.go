package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A viewState says what became of an intent in the table's materialized views.
type viewState string

const (
	viewFailed  viewState = "failed"
	viewRetried viewState = "retried" // with an outcome that is not known
)

// insert sends a span whose intent is committed and whose fence is raised.
func (w *writer) insert(ctx context.Context, s *span) error {
	switch {
	case len(s.records) == 0:
		return nil
	case s.metadata.Since != s.fence.Epoch:
		return w.repeat(ctx, s)
	case s.metadata.Partial && w.witnesses(s.partition):
		return w.send(ctx, s, s.token(), w.missing(s))
	}
	return w.send(ctx, s, s.token(), "")
}

// repeat sends a span that an earlier owner may have sent. The token alone is not enough: the
// table may have forgotten it, and a view gets the rows again although the table drops them.
func (w *writer) repeat(ctx context.Context, s *span) error {
	t, m := w.table, &s.metadata
	m.Exact = false // the table may have rows that are refused this time
	views, viewsErr := t.views(ctx)
	hidden, hiddenErr := t.hidesRows(ctx)
	now, lookErr := t.look(ctx)
	if err := errors.Join(viewsErr, hiddenErr, lookErr); err != nil {
		return err
	}
	var (
		witnessed  = w.witnesses(s.partition) && !hidden
		harmless   = t.mode == Mirror && len(views) == 0
		remembered = t.remembers(*m, now.look)
		viewsDrop  = !slices.ContainsFunc(views, func(v view) bool { return !v.Remembers })
		onlyView   = s.forViews && len(views) == 1
		whole      = len(views) > 0 && remembered && (viewsDrop || onlyView) && !m.Partial
	)
	switch {
	case harmless:
		return w.send(ctx, s, fmt.Sprintf("%s again %d", s.token(), s.fence.Epoch), "")
	case witnessed && (m.Views == "" || len(views) == 0):
	case !remembered:
		return w.doubt(s, "the table may have forgotten its token. Raise "+windowSetting(t.replicated())+" for the next time")
	case !whole && len(views) > 0:
		return w.doubt(s, "a materialized view would take it twice. Give each view's table a "+windowSetting(t.replicated())+" for the next time")
	case !witnessed:
		err := w.send(ctx, s, s.token(), "")
		if refusesRow(err) && len(s.records) > 1 && m.Shape != 0 && m.Shape != now.Shape {
			return w.doubt(s, "the table has been changed since, and refuses it: "+err.Error())
		}
		return err
	}
	if t.mode == Append {
		m.Held = max(m.Held, m.Until) // for its halves, if it is refused
	}
	condition := w.missing(s)
	if whole { // for the views, which may lack what the table has
		condition = ""
	}
	if err := w.send(ctx, s, s.token(), condition); err != nil || t.replicated() {
		return err
	}
	// A table that is not replicated notes a token just before it takes the part.
	// A server that died between the two has dropped this repeat, and does not have the rows.
	return w.send(ctx, s, fmt.Sprintf("%s again %d", s.token(), s.fence.Epoch), w.missing(s))
}

// remembers reports whether the table must still know the token of an intent, if it has ever had it.
func (t *table) remembers(m metadata, now look) bool {
	if m.Sent == 0 { // an intent of format 1 has nothing to go by
		return true
	}
	const leastDefault = 3600
	expired := t.replicated() && time.Now().Unix()-m.Sent >= t.setting("replicated_deduplication_window_seconds", leastDefault)
	return !expired && now.Newest-m.Newest <= t.window()
}

func (w *writer) doubt(s *span, why string) error {
	return fmt.Errorf("cannot tell what became of an insert into table %q, and cannot repeat it, since %s. It had topic %q partition %d from offset %d up to %d; "+
		"look for those rows in the table and its views, and set the group's offset to the second if they are there, or else to the first, with kafka-consumer-groups.sh --reset-offsets; or %s",
		w.table.name, why, s.fence.Topic, s.fence.Partition, s.offset, s.next, startOver(w.link.AppID))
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
			quote(w.table.name), strings.Join(names, ", "), literal(strings.Join(inputs, ", ")), guard, condition+w.unshadowed(s)),
		values: s.fence.guardValues(s.block),
		settings: url.Values{
			"insert_deduplication_token": {token},
			"query_id":                   {s.fence.queryID()},
		},
		data: s.block.native(),
	}
	for tries := 1; ; tries++ {
		_, err := w.server.do(ctx, r)
		if tries > 1 {
			w.link.Waiting("")
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, errShadowed) {
			return w.shadowed(s)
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
