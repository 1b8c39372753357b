package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A stream is a replication connection, and the goroutine that reads it.
type stream struct {
	conn  *pgconn.PgConn
	items chan streamItem // closed after err is set
	err   error
	stop  context.CancelFunc

	// checkpointed is how far the server may forget.
	checkpointed *atomic.Uint64

	confirmed, received pglogrepl.LSN
}

// A streamItem is a message and where it was logged, or else word that all commits before an LSN have been sent.
type streamItem struct {
	message pglogrepl.Message
	lsn     pglogrepl.LSN
}

// A server that says nothing for streamTimeout, though it is asked every pingEvery, is taken for dead.
const pingEvery, streamTimeout = 10 * time.Second, 2 * time.Minute

// openStream reads the slot from an LSN. Whoever holds the slot is a predecessor, whose
// producer is fenced, or this source's last connection; the server would take a minute to notice.
func (s *slot) openStream(ctx context.Context, from pglogrepl.LSN, checkpointed *atomic.Uint64) (*stream, error) {
	name := s.name
	conn, err := s.dialReplication(ctx)
	if err != nil {
		return nil, err
	}
	options := pglogrepl.StartReplicationOptions{Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + name + "'"}}
	// Such a database holds any bytes. If the server checked them, one bad row would end the stream of every table for good.
	if conn.ParameterStatus("server_encoding") == "SQL_ASCII" {
		err = conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close()
	}
	if err == nil {
		err = s.free(ctx)
	}
	if err == nil {
		err = pglogrepl.StartReplication(ctx, conn, name, from, options)
	}
	if err != nil {
		disconnect(conn)
		return nil, streamError(err)
	}
	st := &stream{conn: conn, items: make(chan streamItem, 64), checkpointed: checkpointed}
	ctx, st.stop = context.WithCancel(ctx)
	go func() {
		defer close(st.items)
		st.err = streamError(st.run(ctx))
		// The driver closes a broken connection on a goroutine of its own, which writes to it too.
		if !conn.IsClosed() {
			_ = st.report(false) // a last word, if the server still listens
		}
		disconnect(conn)
	}()
	return st, nil
}

func (s *slot) dialReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.db.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	return conn, classify(err)
}

// streamError sends a refusal that may be about the slot or the publication round again, where the session's start names it.
func streamError(err error) error {
	if code := sqlState(err); code == "42704" || code == "55000" {
		return retry.Later(err)
	}
	return classify(err)
}

func (st *stream) close() {
	st.stop()
	for range st.items { // until the goroutine has ended
	}
}

func (st *stream) run(ctx context.Context) error {
	for heard, asked := time.Now(), time.Now(); time.Since(heard) < streamTimeout; {
		some, err := st.listen(ctx, 500*time.Millisecond)
		if some {
			heard = time.Now()
		}
		if ask := time.Since(asked) >= pingEvery; err == nil && (ask || st.confirmed != pglogrepl.LSN(st.checkpointed.Load())) {
			asked, err = time.Now(), st.report(ask)
		}
		if err != nil {
			return err
		}
	}
	return retry.Later(fmt.Errorf("PostgreSQL has sent nothing for %v", streamTimeout))
}

// listen passes on what comes within some time.
func (st *stream) listen(ctx context.Context, d time.Duration) (some bool, _ error) {
	while, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	for ; ; some = true {
		message, err := st.conn.ReceiveMessage(while)
		if err != nil && while.Err() != nil && !st.conn.IsClosed() {
			return some, ctx.Err()
		} else if err != nil {
			return some, err
		}
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			return some, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return some, retry.Later(errors.New("PostgreSQL is shutting down"))
		case *pgproto3.CopyData:
			item, err := st.parse(m.Data)
			if err != nil {
				return some, err
			}
			select {
			case st.items <- item:
			case <-ctx.Done():
				return some, ctx.Err()
			}
		}
	}
}

func (st *stream) parse(data []byte) (item streamItem, err error) {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		ping, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		st.received = max(st.received, ping.ServerWALEnd)
		if err == nil && ping.ReplyRequested {
			err = st.report(false)
		}
		return streamItem{lsn: ping.ServerWALEnd}, err
	}
	const header = 25
	if len(data) <= header || data[0] != pglogrepl.XLogDataByteID {
		return item, fmt.Errorf("PostgreSQL sent a replication message that this release does not know: %.8q", data)
	}
	item.lsn = pglogrepl.LSN(binary.BigEndian.Uint64(data[1:]))
	item.message, err = pglogrepl.Parse(data[header:])
	return item, err
}

// report tells the server how far it may forget, but only when that has changed. A server that
// is shutting down waits until that LSN is its last, which it never is while a table is parked;
// told of none, it goes by what was received. The library's message cannot leave it out.
func (st *stream) report(ask bool) error {
	var flushed pglogrepl.LSN
	if now := pglogrepl.LSN(st.checkpointed.Load()); now != st.confirmed {
		flushed, st.confirmed = now, now
	}
	clock := time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds()
	data := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{uint64(max(st.received, flushed)), uint64(flushed), uint64(flushed), uint64(clock)} {
		data = binary.BigEndian.AppendUint64(data, field)
	}
	data = append(data, 0)
	if ask {
		data[len(data)-1] = 1
	}
	st.conn.Frontend().Send(&pgproto3.CopyData{Data: data})
	return st.conn.Frontend().Flush()
}
