package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/target"
)

// A sinkSession is one goroutine's connection to the sink's table.
type sinkSession struct {
	*Sink
	decoder *rows.Decoder
	conn    *pgx.Conn
	target  *target.Table
}

// open does nothing while the connection lasts. The driver closes it when a generation is lost during a statement.
func (s *sinkSession) open(ctx context.Context) (err error) {
	if s.conn != nil && !s.conn.IsClosed() {
		return nil
	}
	if s.conn, err = dial(ctx, s.database); err != nil {
		return err
	}
	s.target, err = target.Open(ctx, s.conn, s.settings, s.link.AppID, s.table, s.decoder, s.link.Logger)
	if err != nil {
		s.close()
	}
	return targetError(err)
}

func (s *sinkSession) close() {
	if s.conn != nil {
		disconnect(s.conn)
	}
}

const auditEvery = 2 * time.Second

// audit goes on until ctx ends, or it finds what only a person can put right. Its other
// failures spoil no write, but the table is parked while they last.
func (s *sinkSession) audit(ctx context.Context, auditor *target.Auditor, keys *recount) error {
	defer s.close()
	var said string
	for ticks := time.Tick(auditEvery); ; {
		err := s.auditOnce(ctx, auditor)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, target.ErrOtherWriter):
			return err
		case err != nil:
			s.unaudited.Store(new("cannot audit the table on a second connection: " + err.Error()))
		default:
			s.unaudited.Store(nil)
			err = errors.Join(keys.try(ctx, s), auditor.Narrow(ctx, s.target))
		}
		if err != nil && ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			s.link.Logger.Warn("cannot audit the table for now", "cause", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *sinkSession) auditOnce(ctx context.Context, auditor *target.Auditor) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	s.auditing.Store(true)
	repairing, err := auditor.Audit(ctx, s.target)
	if repairing {
		s.link.Update(func(s *connect.Status) { s.Tables[0].State = connect.Loading })
	}
	return err
}

func targetError(err error) error {
	if errors.Is(err, target.ErrChanged) || errors.Is(err, target.ErrRewound) {
		return retry.Later(err)
	}
	return classify(err)
}
