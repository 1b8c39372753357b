package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// slotName names an app's slot and its publication. A slot's name has only lower case,
// digits and "_", so a checksum keeps apart the ids that differ in anything else.
func slotName(appID string) string {
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(appID))
	if plain == appID && len(plain) <= 48 {
		return "weir_" + plain
	}
	return fmt.Sprintf("weir_%.48s_%08x", plain, crc32.ChecksumIEEE([]byte(appID)))
}

// identify returns the database's identity and the server's version, once it is fit for a mode.
func identify(ctx context.Context, db querier, mode Mode) (identity string, version serverVersion, err error) {
	var level, user string
	var standby, mayReplicate bool
	err = db.QueryRow(ctx, `
		SELECT (SELECT system_identifier FROM pg_control_system()) || '/' || (SELECT oid FROM pg_database WHERE datname = current_database()),
			current_setting('wal_level'), current_setting('server_version_num')::int, pg_is_in_recovery(), rolname::text,
			rolreplication OR rolsuper OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member'))
		FROM pg_roles WHERE rolname = current_user`).Scan(&identity, &level, &version, &standby, &user, &mayReplicate)
	switch {
	case err != nil:
		return "", 0, classify(err)
	case version < 13_00_00:
		return "", 0, fmt.Errorf("the server is PostgreSQL %d, and a source needs 13 or later", version/1_00_00)
	case standby:
		return "", 0, retry.Later(errors.New("the server is a standby; promote it, or give the primary's DSN"))
	case mode == Stream && level != "logical":
		return "", 0, fmt.Errorf("the server has wal_level=%s, and following changes takes logical; run ALTER SYSTEM SET wal_level = logical and restart it, or use mode poll", level)
	case mode == Stream && !mayReplicate:
		return "", 0, fmt.Errorf("the role may not replicate; run ALTER ROLE %s REPLICATION, or use mode poll", quote(user))
	}
	return identity, version, nil
}

// A slotState is what the server says of one.
type slotState struct {
	confirmed pglogrepl.LSN
	end       pglogrepl.LSN // of the server's log
	holder    int32         // the pid that reads it, or 0
	ours      bool          // it is for pgoutput, in this database
	lost      bool
	walBytes  int64
}

// findSlot returns nil if there is none.
func findSlot(ctx context.Context, db querier, name string) (*slotState, error) {
	s := &slotState{}
	err := db.QueryRow(ctx, `
		SELECT coalesce(confirmed_flush_lsn, '0/0')::text, pg_current_wal_insert_lsn()::text, coalesce(active_pid, 0), coalesce(plugin = 'pgoutput' AND database = current_database(), false),
			coalesce(wal_status = 'lost', false), coalesce(pg_current_wal_lsn() - restart_lsn, 0)::bigint
		FROM pg_replication_slots WHERE slot_name = $1`, name).Scan(&s.confirmed, &s.end, &s.holder, &s.ours, &s.lost, &s.walBytes)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return s, classify(err)
}

// A slot is the source's replication slot.
type slot struct {
	db          *database
	link        *link.Link
	publication *publication
	name        string
}

// ensure sees to it that there is a slot that can go on from the checkpoint.
func (s *slot) ensure(ctx context.Context, c *checkpoint) error {
	name, first := s.name, c.LSN == 0
	// A slot cannot be read through a publication that is younger than itself.
	if err := s.publication.ensure(ctx, first); err != nil {
		return err
	}
	found, err := findSlot(ctx, s.db, name)
	if err == nil && found == nil && first {
		if err = s.create(ctx); err == nil {
			found, err = findSlot(ctx, s.db, name)
		}
	}
	switch {
	case err != nil:
		return err
	case found == nil:
		return changesGone(s.link.AppID, "the replication slot %s no longer exists, as after a drop or a failover", name)
	case !found.ours:
		return fmt.Errorf("the replication slot %s belongs to another database or program; choose a new AppID", name)
	case found.lost:
		return changesGone(s.link.AppID, "the server has given up the log that slot %s was keeping, which outgrew max_slot_wal_keep_size", name)
	case first && (found.holder != 0 || found.confirmed == 0):
		return retry.Later(fmt.Errorf("the replication slot %s is in use by process %d; if that is another cluster's source, choose a new AppID", name, found.holder))
	case first:
		c.LSN = found.confirmed
	case found.end < c.LSN:
		// The server would leave out all that commits until it is there again.
		return changesGone(s.link.AppID, "the server's log ends at %s, before the checkpoint's %s; it was restored to an earlier state", found.end, c.LSN)
	case found.confirmed > c.needed():
		// The server would start from there, and say nothing.
		return changesGone(s.link.AppID, "the replication slot %s is at %s, past the checkpoint's %s; it was made anew, or something else has read it", name, found.confirmed, c.needed())
	}
	return nil
}

// changesGone reports changes that can no longer be read.
func changesGone(appID, format string, args ...any) error {
	return fmt.Errorf("%w: %s. To load afresh, drop the source's slot and publication, and delete its topics and %q",
		kafka.ErrDataLoss, fmt.Sprintf(format, args...), checkpointTopic(appID))
}

func (s *slot) create(ctx context.Context) error {
	const why = "the transactions that are open to end, as a new replication slot must"
	s.link.Waiting("waiting for " + why)
	defer time.AfterFunc(5*time.Second, func() { s.link.Logger.Warn("waiting", "for", why) }).Stop()
	_, err := s.db.Exec(ctx, `SELECT FROM pg_create_logical_replication_slot($1, 'pgoutput')`, s.name)
	switch {
	case sqlState(err) == "53400":
		return fmt.Errorf("cannot create a replication slot: %w; raise max_replication_slots, or drop a slot", err)
	case sqlState(err) == "42710": // a predecessor's call has gone through
		return retry.Later(err)
	case err != nil:
		return classify(err)
	}
	s.link.Logger.Info("created a replication slot; the server keeps its log until the source reads it or the slot is dropped", "slot", s.name)
	return nil
}

func (s *slot) free(ctx context.Context) error {
	tries := 0
	return s.db.await(ctx, "", "the last reader of the slot", func() (bool, error) {
		found, err := findSlot(ctx, s.db, s.name)
		if err != nil || found == nil || found.holder == 0 {
			return true, err
		}
		// One that has hung up is gone in a moment.
		tries++
		if tries > 6 {
			_, err = s.db.Exec(ctx, `SELECT pg_terminate_backend($1)`, found.holder)
			if sqlState(err) == "42501" {
				return false, nil
			}
		}
		return false, err
	})
}
