package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// DropOptions name the source that [DropSource] ends.
type DropOptions struct {
	DSN   string // as in its [SourceOptions]
	AppID string // as in its connect.Config

	_ [0]func() // forbids ==, so that any field can be added
}

// DropSource drops the replication slot and the publication of a source, so that the
// server stops keeping its log, and takes back the replica identities that the source gave
// to tables. If that source is started again, it reloads all its tables. It returns what it
// has dropped, and refuses while the source runs.
func DropSource(ctx context.Context, options DropOptions) (dropped []string, err error) {
	config, err := parseDSN(options.DSN, options.AppID)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, config)
	if err != nil {
		return nil, err
	}
	defer disconnect(conn)
	name := slotName(options.AppID)
	found, err := findSlot(ctx, conn, name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
	case !found.ours:
		return nil, fmt.Errorf("the replication slot %s belongs to another database or program; check the DSN's database", name)
	case found.holder != 0:
		return nil, fmt.Errorf("the replication slot %s is in use by the server's process %d; stop the source first", name, found.holder)
	default:
		if _, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, name); err != nil {
			return nil, fmt.Errorf("cannot drop the replication slot %s: %w", name, err)
		}
		dropped = append(dropped, "replication slot "+name)
	}
	restored, err := dropPublication(ctx, conn, name)
	if sqlState(err) == "42704" {
		return dropped, nil
	} else if err != nil {
		return dropped, fmt.Errorf("cannot drop the publication %s: %w", name, err)
	}
	dropped = append(dropped, "publication "+name)
	for _, table := range restored {
		dropped = append(dropped, "replica identity that the source gave to "+table)
	}
	return dropped, nil
}

// dropPublication is one transaction, since the publication holds the only record of what to restore.
func dropPublication(ctx context.Context, conn *pgx.Conn, name string) (restored []string, err error) {
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		comment, err := readComment(ctx, tx, name)
		if err == nil {
			_, err = tx.Exec(ctx, shortLockWait+"DROP PUBLICATION "+quote(name))
		}
		if err == nil {
			restored, err = restoreIdentities(ctx, tx, comment)
		}
		return err
	})
	return restored, err
}
