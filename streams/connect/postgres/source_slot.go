package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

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
	case sqlState(err) == "08P01" && mode == Stream:
		return "", 0, fmt.Errorf("%w; a pooler such as PgBouncer cannot carry a stream, so give the server's own address, or use mode poll", err)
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
	failover  bool
	walBytes  int64
}

// findSlot returns nil if there is none.
func findSlot(ctx context.Context, db querier, name string) (*slotState, error) {
	s := &slotState{}
	err := db.QueryRow(ctx, `
		SELECT coalesce(confirmed_flush_lsn, '0/0')::text, pg_current_wal_insert_lsn()::text, coalesce(active_pid, 0), coalesce(plugin = 'pgoutput' AND database = current_database(), false),
			coalesce(wal_status = 'lost', false), coalesce(to_jsonb(s)->>'failover' = 'true', false), coalesce(pg_current_wal_lsn() - restart_lsn, 0)::bigint
		FROM pg_replication_slots s WHERE slot_name = $1`, name).Scan(&s.confirmed, &s.end, &s.holder, &s.ours, &s.lost, &s.failover, &s.walBytes)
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

// find is findSlot for one that must be the source's.
func (s *slot) find(ctx context.Context) (*slotState, error) {
	found, err := findSlot(ctx, s.db, s.name)
	if err == nil && found != nil && !found.ours {
		return nil, fmt.Errorf("the replication slot %s belongs to another database or program; if the source has left that database, "+
			"run weir source postgres drop --app-id %s with its DSN, or else choose a new AppID", s.name, s.link.AppID)
	}
	return found, err
}

func (s *slot) inUse() error {
	return retry.Later(fmt.Errorf("the replication slot %s is in use; if that is by another cluster's source, choose a new AppID", s.name))
}

// A slotLoss is why a slot cannot go on from a checkpoint.
type slotLoss int

const (
	noLoss slotLoss = iota
	slotDropped
	logGivenUp
	publicationDropped
	serverRestored
	slotMoved
)

func (l slotLoss) String() string {
	return [...]string{
		slotDropped:        "the replication slot no longer exists, as after a drop or a failover",
		logGivenUp:         "the server has given up the log that the replication slot was keeping",
		publicationDropped: "the publication was dropped",
		serverRestored:     "the server was restored to an earlier state",
		slotMoved:          "the replication slot was made anew, or something else has read it",
	}[l]
}

// loss also returns the slot's state, which is nil if it was dropped.
func (s *slot) loss(ctx context.Context, c *checkpoint) (slotLoss, *slotState, error) {
	publication, err := s.publication.find(ctx)
	if err != nil {
		return noLoss, nil, err
	}
	found, err := s.find(ctx)
	switch {
	case err != nil:
		return noLoss, nil, err
	case found == nil:
		return slotDropped, nil, nil
	case found.lost:
		return logGivenUp, found, nil
	case publication == 0 || publication != cmp.Or(c.Publication, publication):
		// A slot cannot be read through a publication that is younger than itself.
		return publicationDropped, found, nil
	case found.end < c.LSN:
		// The server would leave out all that commits until it is there again.
		return serverRestored, found, nil
	case found.confirmed > c.needed():
		// The server would start from there, and say nothing.
		return slotMoved, found, nil
	}
	c.Publication = publication
	return noLoss, found, nil
}

// check ends a session whose slot has suffered a loss. The next one recovers from that.
func (s *slot) check(ctx context.Context, c *checkpoint) error {
	loss, _, err := s.loss(ctx, c)
	if loss != noLoss {
		return retry.Later(errors.New(loss.String()))
	}
	return err
}

// start gives a checkpoint that has no place in the log a publication and a slot.
// A new source takes those that an administrator or its own last try has made.
func (s *slot) start(ctx context.Context, c *checkpoint) (err error) {
	c.Publication, err = s.publication.find(ctx)
	if err != nil {
		return err
	}
	found, err := s.find(ctx)
	switch {
	case err != nil:
		return err
	case found != nil && (found.holder != 0 || found.confirmed == 0 && !found.lost):
		return s.inUse()
	case found != nil && (found.lost || c.Publication == 0 || len(c.Tables) > 0):
		found, err = nil, s.change(ctx, "SELECT pg_drop_replication_slot('"+s.name+"')")
	}
	if err == nil && c.Publication == 0 {
		c.Publication, err = s.publication.create(ctx)
	}
	if err == nil && found == nil {
		found, err = s.create(ctx)
	} else if err == nil {
		err = s.allowFailover(ctx)
	}
	if err != nil {
		return err
	}
	c.LSN = found.confirmed
	for _, table := range c.Tables {
		table.Position = position{LSN: c.LSN}
	}
	return nil
}

func (s *slot) change(ctx context.Context, statement string) error {
	if s.db.plan(statement) {
		return nil
	}
	_, err := s.db.Exec(ctx, statement)
	if err == nil {
		s.db.log.Info("changed the database", "with", statement)
	}
	return classify(err)
}

func (s *slot) create(ctx context.Context) (*slotState, error) {
	const why = "the transactions that are open to end, as a new replication slot must"
	s.link.Waiting("waiting for " + why)
	defer time.AfterFunc(5*time.Second, func() { s.link.Logger.Warn("waiting", "for", why) }).Stop()
	arguments := "'" + s.name + "', 'pgoutput'"
	if s.db.version.hasFailoverSlots() {
		arguments += ", failover => true"
	}
	err := s.change(ctx, "SELECT pg_create_logical_replication_slot("+arguments+")")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "53400" {
		return nil, fmt.Errorf("cannot create a replication slot: %w; raise max_replication_slots, or drop a slot", refusal)
	}
	switch {
	case sqlState(err) == "42710": // a predecessor's call has gone through
		return nil, retry.Later(err)
	case err != nil || s.db.dryRun():
		return &slotState{}, err
	}
	s.link.Logger.Info("created a replication slot; the server keeps its log until the source reads it or the slot is dropped", "slot", s.name)
	found, err := s.find(ctx)
	if err == nil && found == nil {
		err = retry.Later(errors.New("the new replication slot was dropped"))
	}
	return found, err
}

// allowFailover lets standbys keep a copy of a slot that was made without that.
func (s *slot) allowFailover(ctx context.Context) error {
	found, err := s.find(ctx)
	statement := "ALTER_REPLICATION_SLOT " + s.name + " (FAILOVER true)"
	if err != nil || found == nil || found.failover || !s.db.version.hasFailoverSlots() || s.db.plan(statement) {
		return err
	}
	conn, err := s.dialReplication(ctx)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	if err := s.free(ctx); err != nil {
		return err
	}
	if err := conn.Exec(ctx, statement).Close(); err != nil {
		return streamError(err)
	}
	s.db.log.Info("changed the database", "with", statement)
	return nil
}

func (s *slot) free(ctx context.Context) error {
	tries := 0
	return s.db.await(ctx, "", "the last reader of the slot to end", func() (bool, error) {
		found, err := findSlot(ctx, s.db, s.name)
		if err != nil || found == nil || found.holder == 0 {
			return true, err
		}
		// One that has hung up is gone in a moment.
		tries++
		if tries > 6 && s.db.dryRun() {
			return false, s.inUse()
		} else if tries > 6 {
			_, err = s.db.Exec(ctx, `SELECT pg_terminate_backend($1)`, found.holder)
			if sqlState(err) == "42501" {
				return false, nil
			}
		}
		return false, err
	})
}
