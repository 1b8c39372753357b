package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka/retry"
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

// audit goes on until ctx ends. Its failures spoil no write, so it only says what they are, once each.
func (s *sinkSession) audit(ctx context.Context) {
	defer s.close()
	var (
		auditor target.Auditor
		said    string
	)
	for ticks := time.Tick(auditEvery); ; {
		err := s.open(ctx)
		if err == nil {
			err = auditor.Audit(ctx, s.target)
		}
		if err != nil && ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			s.link.Logger.Warn("cannot audit the table for now", "cause", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func targetError(err error) error {
	if errors.Is(err, target.ErrChanged) || errors.Is(err, target.ErrRewound) {
		return retry.Later(err)
	}
	return classify(err)
}
