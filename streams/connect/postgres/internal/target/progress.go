package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	progressTable  = "weir_sink_progress"
	progressFormat = 2
)

// The target is a regclass because that follows the table through a dump and a restore,
// which an oid does not, and tells it from a new table of the same name, which a name does not.
const progressColumns = `(
	app_id text NOT NULL,
	partition integer NOT NULL,
	format integer NOT NULL,
	topic text NOT NULL,
	topic_id uuid NOT NULL,
	epoch bigint NOT NULL,
	next_offset bigint NOT NULL,
	table_name text NOT NULL,
	target regclass,
	columns text[] NOT NULL DEFAULT '{}',
	PRIMARY KEY (app_id, partition))`

// progressMigration turns the table of format 1, which is also how a new one begins, into that of
// format 2. Its defaults are right for the rows of format 1, whose apps may go on using them.
const progressMigration = `
	ADD first_offset bigint NOT NULL DEFAULT 0,
	ADD row_count bigint NOT NULL DEFAULT 0,
	ADD digest bigint,
	ADD key_columns text[] NOT NULL DEFAULT '{}',
	ADD listing smallint NOT NULL DEFAULT 0,
	ADD comparing boolean NOT NULL DEFAULT false,
	ADD refill boolean NOT NULL DEFAULT false,
	ADD refill_until bigint NOT NULL DEFAULT 0,
	ADD last_schema bigint NOT NULL DEFAULT 0,
	ADD last_time bigint NOT NULL DEFAULT 0,
	ADD reader_schema bigint NOT NULL DEFAULT 0,
	ADD keys_move boolean NOT NULL DEFAULT false`

// progress is the app's rows in the table of progress.
type progress struct{ *connection }

// ensure creates the table, or migrates it.
func (p progress) ensure(ctx context.Context) error {
	// Even IF NOT EXISTS needs the right to create.
	var exists, migrated bool
	look := func() error {
		return p.conn.QueryRow(ctx, `
			SELECT count(*) > 0, count(*) FILTER (WHERE attname = 'row_count') > 0
			FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`,
			p.name.schema, progressTable).Scan(&exists, &migrated)
	}
	if err := look(); migrated || err != nil {
		return err
	}
	tx, err := p.begin(ctx, shared)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	if err := p.lockCatalog(ctx); err != nil {
		return err
	}
	if err := look(); migrated || err != nil {
		return err
	}
	if !exists {
		if _, err := tx.Exec(ctx, fmt.Sprint("CREATE TABLE ", p.progressName(), progressColumns)); err != nil {
			return p.cannotCreate(p.progressName(), err)
		}
	}
	migration := fmt.Sprintf("ALTER TABLE %s %s", p.progressName(), strings.Join(strings.Fields(progressMigration), " "))
	if _, err := tx.Exec(ctx, migration); err != nil {
		return p.cannotAlter("this release keeps more in table "+p.progressName().String(), migration, err)
	}
	return tx.Commit(ctx)
}

func (p progress) checkFormat(ctx context.Context) error {
	var format int
	if err := p.conn.QueryRow(ctx, fmt.Sprintf("SELECT coalesce(max(format), 0) FROM %s WHERE app_id = $1", p.progressName()), p.app).Scan(&format); err != nil {
		return p.cannotKeepProgress(err)
	}
	if format > progressFormat {
		return fmt.Errorf("table %s has the progress of app %q in format %d, and this release knows format %d; upgrade weir", p.progressName(), p.app, format, progressFormat)
	}
	return nil
}

// A Partition is one of a topic's.
type Partition struct {
	Topic   string
	TopicID [16]byte
	Number  int32

	// Oldest is where to start if there is no progress, and End is where the log ends.
	Oldest, End int64
}

// noID is that of a topic on old brokers, until an upgrade gives it one.
var noID [16]byte

// A Claim is the right to write for a partition, until someone takes the next epoch.
type Claim struct {
	Epoch, Offset int64

	end int64 // of the log, as it was claimed
}

// A Move takes a partition from where its Claim says that it is to the offset Next.
type Move struct {
	Partition int32
	Claim
	Next int64
}

// A state is the app's rows, by partition.
type state map[int32]position

type position struct {
	Partition int32
	Topic     string
	TopicID   [16]byte
	Table     string

	Epoch, First, Next int64

	// Refill asks the owner to go back to First. It has done so, and has yet to get back, while Next is below RefillUntil.
	// While Comparing it writes nothing, and will go back once more.
	Refill      bool
	Comparing   bool
	RefillUntil int64

	// LastSchema and LastTime are of the last record that had a value.
	LastSchema uint32
	LastTime   int64

	// These are the app's sharedState, or zero in a row that is newer than that.
	Target   uint32
	Key      []string
	Columns  []string
	Reader   uint32
	KeysMove bool
}

// A sharedState holds for all partitions, and changes only under the exclusive lock.
type sharedState struct {
	target   uint32   // the table that has been written, or 0
	key      []string // the columns by which it has been
	columns  []string // those outside the key that the app has filled
	reader   uint32   // the schema whose names and defaults the table has, or 0
	keysMove bool     // see keysTable
}

func (s sharedState) equal(other sharedState) bool {
	return s.target == other.target && s.reader == other.reader && s.keysMove == other.keysMove && slices.Equal(s.key, other.key) && slices.Equal(s.columns, other.columns)
}

func (s state) shared() (all sharedState) {
	for _, p := range s {
		all = sharedState{max(all.target, p.Target), union(all.key, p.Key), union(all.columns, p.Columns), max(all.reader, p.Reader), all.keysMove || p.KeysMove}
	}
	return all
}

// isRefilling is refilling in SQL, for one row of the progress.
const isRefilling = "(refill OR comparing OR next_offset < refill_until)"

func (s state) refilling() bool {
	for _, p := range s {
		if p.Refill || p.Comparing || p.Next < p.RefillUntil {
			return true
		}
	}
	return false
}

func (s state) askedToRefill() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s)), func(p position) bool { return p.Refill })
}

// lastRecord returns the schema and the timestamp of the latest record that has been written.
func (s state) lastRecord() (schema uint32, time int64) {
	for _, p := range s {
		if cmp.Or(cmp.Compare(p.LastTime, time), cmp.Compare(p.LastSchema, schema)) > 0 {
			schema, time = p.LastSchema, p.LastTime
		}
	}
	return schema, time
}

func (p progress) read(ctx context.Context) (state, error) {
	found, _ := p.conn.Query(ctx, fmt.Sprintf(`
		SELECT partition, topic, topic_id, table_name, epoch, first_offset, next_offset, refill, comparing, refill_until, last_schema, last_time,
			coalesce(target::oid, 0), key_columns, columns, reader_schema, keys_move
		FROM %s WHERE app_id = $1`, p.progressName()), p.app) // CollectRows returns the error
	all, err := pgx.CollectRows(found, pgx.RowToStructByPos[position])
	s := state{}
	for _, at := range all {
		s[at.Partition] = at
	}
	return s, p.cannotKeepProgress(err)
}

// advance is the compare-and-set. Its row locks make a successor's Claim wait for the
// transaction. It returns the state as it then is. A move that goes nowhere is only compared.
func (p progress) advance(ctx context.Context, moves []Move) (state, error) {
	var batch pgx.Batch
	for _, m := range moves {
		if m.Next == m.Offset {
			continue
		}
		batch.Queue(fmt.Sprintf("UPDATE %s SET next_offset = $5 WHERE app_id = $1 AND partition = $2 AND epoch = $3 AND next_offset = $4", p.progressName()),
			p.app, m.Partition, m.Epoch, m.Offset, m.Next).Exec(func(tag pgconn.CommandTag) error {
			if tag.RowsAffected() != 1 {
				return m.lost()
			}
			return nil
		})
	}
	if batch.Len() > 0 {
		if err := p.conn.SendBatch(ctx, &batch).Close(); err != nil {
			return nil, p.cannotKeepProgress(err)
		}
	}
	s, err := p.read(ctx)
	for _, m := range moves {
		if at := s[m.Partition]; err == nil && (at.Epoch != m.Epoch || at.Next != m.Next) {
			err = m.lost()
		}
	}
	return s, err
}

func (m Move) lost() error {
	return fmt.Errorf("%w: partition %d has been claimed by another instance, or its progress was changed", ErrChanged, m.Partition)
}

// note stores what a write has learned of its partitions, and how it has changed the
// table's tally. Only the tally of all apps and partitions together means anything.
func (p progress) note(ctx context.Context, written []position, change tally) error {
	var batch pgx.Batch
	for _, at := range written {
		batch.Queue(fmt.Sprintf("UPDATE %s SET last_schema = $3, last_time = $4, row_count = row_count + $5, digest = digest # $6 WHERE app_id = $1 AND partition = $2", p.progressName()),
			p.app, at.Partition, at.LastSchema, at.LastTime, change.rows, change.digest)
		change = tally{}
	}
	return p.cannotKeepProgress(p.conn.SendBatch(ctx, &batch).Close())
}

func (p progress) share(ctx context.Context, s sharedState) error {
	_, err := p.conn.Exec(ctx, fmt.Sprintf(`
		UPDATE %s SET target = nullif($2::oid, 0), columns = $3, reader_schema = $4, keys_move = $5, key_columns = $6 WHERE app_id = $1`, p.progressName()),
		p.app, s.target, append([]string{}, s.columns...), s.reader, s.keysMove, append([]string{}, s.key...))
	return p.cannotKeepProgress(err)
}
