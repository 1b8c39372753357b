package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/postgres/internal/diff"
)

// A cursor is the column by which a table is polled. Rows do not commit in its order, so
// a poll reads only up to a bound below which no transaction can still add one.
type cursor struct {
	column attribute
	byXID  bool // it holds each row's last writer, and not a value of a sequence
	order  []attribute
}

const xid8OID = 5069

// A pollBound is how far it is safe to read a polled table. The zero value is for one that is not polled.
type pollBound struct {
	upTo, bound string // as in a scan; an empty bound lets no row pass
	byXID       bool
	found       time.Time

	// newest is the last writer of any row, if that is not below the bound; or 0.
	newest uint64

	// activity changes with any write to the table, and with a restart of the server, which may have been restored.
	activity string
}

// findBound may return a reloadError about after, which is where the last poll ended.
func (s *scanner) findBound(ctx context.Context, name string, p *setup, after []string) (b pollBound, err error) {
	b.found, b.byXID = time.Now(), p.cursor.byXID
	// The counts go up only after a transaction has ended, so any later snapshot sees all that they count.
	var counted bool
	err = s.db.QueryRow(ctx, `
		SELECT current_setting('track_counts')::bool, concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
			sum(pg_stat_get_tuples_inserted(oid)), sum(pg_stat_get_tuples_updated(oid)), sum(pg_stat_get_tuples_deleted(oid)))
		FROM unnest($1::oid[]) oid`, slices.Collect(maps.Keys(p.shape.Storage))).Scan(&counted, &b.activity)
	switch {
	case err != nil:
		return b, classify(err)
	case !counted:
		return b, errors.New("the server does not count writes, so polling could not notice a delete; run ALTER SYSTEM SET track_counts = on, and reload its settings")
	case b.byXID:
		b.upTo = " < "
		b.bound, b.newest, err = s.oldestWriter(ctx, p)
		return b, err
	}
	b.upTo = " <= "
	if b.bound, err = s.safeMaxID(ctx, name, p); err != nil {
		return b, err
	}
	return b, s.checkSequence(ctx, p, after, b.bound)
}

// last returns the greatest value of the cursor within the bound.
func (b pollBound) last() (n int64, some bool) {
	n, err := strconv.ParseInt(b.bound, 10, 64)
	if b.byXID {
		n--
	}
	return n, err == nil
}

// after returns where polling goes on once all within the bound has been read.
func (b pollBound) after() []string {
	if n, some := b.last(); some {
		return []string{strconv.FormatInt(n, 10)}
	}
	return nil
}

// later returns the test for a row that is past the bound, or nil if there is no bound.
func (b pollBound) later(p *setup) func(row [][]byte) bool {
	if b.upTo == "" {
		return nil
	}
	at := p.encoder.index(p.Cursor)
	last, some := b.last()
	return func(row [][]byte) bool {
		n, err := strconv.ParseInt(string(row[at]), 10, 64)
		return !some || err != nil || n > last
	}
}

// poll reads the rows from after up to a bound.
func (s *scanner) poll(ctx context.Context, name string, p *setup, b pollBound, after []string, send sender) error {
	sc := scan{order: p.cursor.order, after: after, upTo: b.upTo, bound: b.bound}
	if sc.bound != "" { // most polls find nothing, and need no connection of their own
		sql, arguments, types := sc.query(p)
		found, err := s.db.ask(ctx, "SELECT EXISTS ("+sql+")", arguments, types)
		if err != nil {
			return err
		} else if found {
			return s.copyRange(ctx, name, p, sc, send)
		}
	}
	return send(ctx, &chunk{last: true})
}

// A pollState is what a session remembers of a table's polls.
type pollState struct {
	complete       time.Time // all that was written before then has been read
	held           pollBound // the oldest that left rows unread
	nextComparison time.Time

	// letters has the digests of the first dead letters that were sent, which a routine comparison does not repeat.
	letters map[diff.Digest]bool
}

func letterDigest(r *kgo.Record) diff.Digest { return diff.Sum(slices.Concat(r.Key, r.Value)) }

func (s *pollState) noteLetters(records []kgo.Record, topic string) {
	const most = 1 << 16
	if s.letters == nil {
		s.letters = map[diff.Digest]bool{}
	}
	for i := range records {
		if records[i].Topic != topic && len(s.letters) < most {
			s.letters[letterDigest(&records[i])] = true
		}
	}
}

func (s *pollState) passed(b pollBound) {
	last, _ := b.last()
	switch {
	case b.newest == 0:
		s.complete, s.held = b.found, b
	case s.held.newest == 0:
		s.held = b
	case s.held.newest <= uint64(last):
		s.complete, s.held = s.held.found, b
	}
}

// compared spaces a table's comparisons so that they take a twentieth of the time at most.
func (s *pollState) compared(took, least time.Duration) {
	s.nextComparison = time.Now().Add(max(19*took, least))
}

// oldestWriter returns the id below which every transaction has ended, and any row's last writer that is not.
func (s *scanner) oldestWriter(ctx context.Context, p *setup) (xid string, newest uint64, err error) {
	column, table := quote(p.Cursor), p.relation.only()
	answer, err := s.db.queryRow(ctx, `
		SELECT pg_snapshot_xmin(taken), CASE WHEN newest >= pg_snapshot_xmin(taken) THEN newest ELSE '0' END, newest >= pg_snapshot_xmax(taken)
		FROM (SELECT pg_current_snapshot(), (SELECT `+column+` FROM `+table+` ORDER BY 1 DESC LIMIT 1)) now(taken, newest)`, nil, nil)
	if err != nil {
		return "", 0, err
	}
	if string(answer[2]) == "t" {
		return "", 0, fmt.Errorf("some rows name writers that are yet to come, as after a restore from another server, and would not be read; "+
			"run UPDATE %s SET %s = pg_current_xact_id() WHERE %[2]s > pg_current_xact_id()", table, column)
	}
	newest, err = strconv.ParseUint(string(answer[1]), 10, 64)
	return string(answer[0]), newest, err
}

// checkSequence refuses to pass, or to have passed, an id that the sequence has yet to give out.
// It can tell only if the role may read the sequence, and that does not hand out blocks of ids.
// Otherwise rows that come below the cursor wait for the next comparison.
func (s *scanner) checkSequence(ctx context.Context, p *setup, after []string, largest string) error {
	var sequence string
	var last *int64
	err := s.db.QueryRow(ctx, `
		SELECT $1::oid::regclass::text, CASE WHEN has_sequence_privilege($1::oid, 'SELECT, USAGE')
			AND (SELECT seqincrement = 1 FROM pg_sequence WHERE seqrelid = $1::oid) THEN pg_sequence_last_value($1::oid) END`,
		p.cursor.column.Sequence).Scan(&sequence, &last)
	ahead := func(id string) bool {
		n, err := strconv.ParseInt(id, 10, 64)
		return err == nil && n > *last
	}
	switch {
	case err != nil || last == nil:
		return classify(err)
	case after != nil && ahead(after[0]):
		return reloadError(fmt.Sprintf("its sequence was set back to %d, below the id %s that was read", *last, after[0]))
	case ahead(largest):
		return fmt.Errorf("its id %s is above its sequence, so later rows would be missed; run SELECT setval('%s', %[1]s)", largest, strings.ReplaceAll(sequence, "'", "''"))
	}
	return nil
}

// safeMaxID returns the largest id in a table, or "" for none, once no transaction can commit a smaller one.
// Such a transaction drew its id earlier, and holds a lock on the sequence until it ends.
func (s *scanner) safeMaxID(ctx context.Context, name string, p *setup) (largest string, err error) {
	id := p.cursor.column
	answer, err := s.db.queryRow(ctx, "SELECT max("+quote(id.Name)+") FROM "+p.relation.only(), nil, nil)
	if err != nil {
		return "", err
	}
	return string(answer[0]), s.db.awaitWriters(ctx, name, "the transactions that have drawn ids", []uint32{id.Sequence})
}

func findCursor(ctx context.Context, db querier, r *relation) (cursor, error) {
	stamps := slices.DeleteFunc(slices.Clone(r.attributes), func(a attribute) bool { return a.Type != xid8OID })
	switch {
	case len(stamps) > 1:
		return cursor{}, fmt.Errorf("its columns %q all have type xid8, and polling needs just one", attributeNames(stamps))
	case len(stamps) == 1 && !stamps[0].NotNull:
		return cursor{}, fmt.Errorf("a row with a null in the column that is polled would be missed; run ALTER TABLE %s ALTER %s SET NOT NULL", r.quoted, quote(stamps[0].Name))
	case len(stamps) == 1:
		return cursor{stamps[0], true, append(stamps, r.key...)}, nil
	case len(r.key) > 1 || r.key[0].Sequence == 0:
		return cursor{}, fmt.Errorf("polling needs a serial or identity key, or a column that holds each row's writer; run "+
			"ALTER TABLE %s ADD xid xid8 NOT NULL DEFAULT pg_current_xact_id(), index it with the key, and have a trigger set it on update", r.quoted)
	}
	var sequence string
	var ordered bool
	err := db.QueryRow(ctx, `SELECT seqrelid::regclass::text, seqcache = 1 AND seqincrement > 0 AND NOT seqcycle FROM pg_sequence WHERE seqrelid = $1`,
		r.key[0].Sequence).Scan(&sequence, &ordered)
	if err == nil && !ordered {
		return cursor{}, fmt.Errorf("its sequence does not give out values in rising order; run ALTER SEQUENCE %s CACHE 1 INCREMENT 1 NO CYCLE, and end the sessions that have cached values", sequence)
	}
	return cursor{r.key[0], false, r.key}, classify(err)
}
