package target

import (
	"context"
	"fmt"
)

// A Count is how many rows an app has left in its table, having read up to some offsets.
type Count struct {
	Rows int64
	Next map[int32]int64
}

// Count has no offsets unless the table is meant to hold nothing but the app's rows, and no repair is under way.
func (t *Table) Count(ctx context.Context) (c Count, err error) {
	var partitions []int32
	var offsets []int64
	err = t.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT coalesce(max(total), 0)::bigint, array_agg(partition), array_agg(next_offset) FROM (
			SELECT partition, next_offset, sum(row_count) OVER () total,
				bool_and(app_id = $1 AND digest IS NOT NULL AND listing = 0 AND NOT `+isRefilling+`) OVER () settled,
				bool_or(obj_description(target, 'pg_class') = $3) OVER () alone
			FROM %s WHERE table_name = $2) progress
		WHERE settled AND alone`, t.progressName()), t.app, t.name.table, madeAlone).Scan(&c.Rows, &partitions, &offsets)
	c.Next = map[int32]int64{}
	for i, partition := range partitions {
		c.Next[partition] = offsets[i]
	}
	return c, t.cannotKeepProgress(err)
}

// Repair has the table compared with its topic.
func (t *Table) Repair(ctx context.Context, why string) error {
	tx, err := t.begin(ctx, exclusive)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	if err := t.catalog.refresh(ctx); err != nil {
		return err
	}
	if err := t.catalog.requestRepair(ctx, why); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
