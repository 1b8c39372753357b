package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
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

func (p progress) ensure(ctx context.Context) error {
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
