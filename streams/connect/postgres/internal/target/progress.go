package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
)

const (
	progressTable  = "weir_sink_progress"
	progressFormat = 1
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

// progress is the app's rows in the table of progress.
type progress struct{ *connection }

func (p progress) provide(ctx context.Context) error {
	// Even IF NOT EXISTS needs the right to create.
	exists := func() (found bool, err error) {
		err = p.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = $2)", p.name.schema, progressTable).Scan(&found)
		return found, err
	}
	if found, err := exists(); found || err != nil {
		return err
	}
	tx, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	if err := p.lockCatalog(ctx); err != nil {
		return err
	}
	if found, err := exists(); found || err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, fmt.Sprint("CREATE TABLE ", p.progressName(), progressColumns)); err != nil {
		return p.cannotCreate(p.progressName(), err)
	}
	return tx.Commit(ctx)
}

// A Partition is one of a topic's.
type Partition struct {
	Topic   string
	TopicID [16]byte
	Number  int32

	// Oldest is where to start if there is no progress.
	Oldest int64
}

// noID is that of a topic on old brokers, until an upgrade gives it one.
var noID [16]byte

// A Claim is the right to write for a partition, until someone takes the next epoch.
type Claim struct{ Epoch, Offset int64 }

// A Move takes a partition from where its Claim says that it is to the offset Next.
type Move struct {
	Partition int32
	Claim
	Next int64
}

// advance is the compare-and-set. Its row locks make a successor's Claim wait for the transaction.
func (p progress) advance(ctx context.Context, moves []Move) error {
	var batch pgx.Batch
	for _, m := range moves {
		batch.Queue(fmt.Sprintf("UPDATE %s SET next_offset = $5 WHERE app_id = $1 AND partition = $2 AND epoch = $3 AND next_offset = $4", p.progressName()),
			p.app, m.Partition, m.Epoch, m.Offset, m.Next)
	}
	results := p.conn.SendBatch(ctx, &batch)
	defer results.Close()
	for _, m := range moves {
		if tag, err := results.Exec(); err != nil {
			return p.cannotKeepProgress(err)
		} else if tag.RowsAffected() != 1 {
			return fmt.Errorf("%w: partition %d has been claimed by another instance, or its progress was changed", ErrChanged, m.Partition)
		}
	}
	return results.Close()
}

// bind records which table, and which of its columns, the moves have been written to.
func (p progress) bind(ctx context.Context, moves []Move, target uint32, columns []string) error {
	partitions := make([]int32, len(moves))
	for i, m := range moves {
		partitions[i] = m.Partition
	}
	_, err := p.conn.Exec(ctx, fmt.Sprintf(`
		UPDATE %s SET target = $3::oid, columns = $4
		WHERE app_id = $1 AND partition = ANY ($2) AND (target IS NULL OR columns <> $4)`, p.progressName()),
		p.app, partitions, target, append([]string{}, columns...))
	return p.cannotKeepProgress(err)
}

// Claim fences whoever had a partition. It waits for a write of theirs that is under
// way, so the offset that it returns is the last word on what the table holds.
func (t *Table) Claim(ctx context.Context, p Partition) (claim Claim, err error) {
	tx, err := t.begin(ctx)
	if err != nil {
		return claim, err
	}
	defer rollBack(ctx, tx)
	var format int
	if err := tx.QueryRow(ctx, fmt.Sprintf("SELECT coalesce(max(format), 0) FROM %s WHERE app_id = $1", t.progressName()), t.app).Scan(&format); err != nil {
		return claim, t.cannotKeepProgress(err)
	}
	if format > progressFormat {
		return claim, fmt.Errorf("table %s has the progress of app %q in format %d, and this release knows format %d; upgrade weir", t.progressName(), t.app, format, progressFormat)
	}
	err = tx.QueryRow(ctx, fmt.Sprintf(`
		INSERT INTO %s AS p (app_id, partition, format, topic, topic_id, epoch, next_offset, table_name) VALUES ($1, $2, $3, $4, $5, 1, $6, $7)
		ON CONFLICT (app_id, partition) DO UPDATE SET epoch = p.epoch + 1, topic_id = CASE WHEN p.topic_id = $8 THEN $5 ELSE p.topic_id END
		RETURNING epoch, next_offset`, t.progressName()),
		t.app, p.Number, progressFormat, p.Topic, p.TopicID, p.Oldest, t.name.table, noID).Scan(&claim.Epoch, &claim.Offset)
	if err != nil {
		return claim, t.cannotKeepProgress(err)
	}
	if err := t.review(ctx, p); err != nil {
		return claim, err
	}
	if err := t.catalog.checkLogged(ctx); err != nil {
		return claim, err
	}
	return claim, tx.Commit(ctx)
}

// review requires that all of the app's progress is from this topic to this table.
func (t *Table) review(ctx context.Context, p Partition) error {
	type stored struct {
		Topic   string
		TopicID [16]byte
		Table   string
		Target  uint32
		Columns []string
	}
	found, _ := t.conn.Query(ctx, fmt.Sprintf( // CollectRows returns the error
		"SELECT topic, topic_id, table_name, coalesce(target::oid, 0), columns FROM %s WHERE app_id = $1", t.progressName()), t.app)
	all, err := pgx.CollectRows(found, pgx.RowToStructByPos[stored])
	if err != nil {
		return t.cannotKeepProgress(err)
	}
	// Looking second, it sees any table that the progress speaks of.
	if t.catalog.shape, err = t.catalog.describe(ctx); err != nil {
		return err
	}
	t.catalog.bound, t.written = 0, nil
	for _, s := range all {
		switch {
		case s.Topic != p.Topic || s.Table != t.name.table:
			return fmt.Errorf("app %q writes topic %q to table %s; give this sink another Config.AppID, or forget that one's progress:\n  %s",
				t.app, s.Topic, Name{t.name.schema, s.Table}, t.forget())
		case !kafka.SameID(kadm.TopicID(s.TopicID).String(), kadm.TopicID(p.TopicID).String()):
			return fmt.Errorf("%w: topic %q was replaced since table %s was written from it. To start over, empty the table and run:\n  %s",
				kafka.ErrDataLoss, p.Topic, t.name, t.forget())
		case s.Target != 0 && s.Target != t.catalog.shape.oid:
			return t.replaced()
		case s.Target != 0:
			t.catalog.bound = s.Target
		}
		t.written = union(t.written, s.Columns)
	}
	return nil
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}
