//go:build unix

// Package dbtest gives a test a real database server of its own. Its callers carry the
// build tag "integration" and are named TestKafka..., like those of package kafkatest.
package dbtest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirstreams/weir/internal/testing/dbserver"
)

// Postgres is a server, and the superuser's connections to it.
type Postgres struct {
	*dbserver.Postgres
	Pool *pgxpool.Pool
	t    testing.TB
}

// NewPostgres starts a server for as long as the test lasts, with settings written as "name=value".
func NewPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	return newPostgres(t, dbserver.StartPostgres, settings)
}

// NewPostgres18 is NewPostgres for that version.
func NewPostgres18(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	return newPostgres(t, dbserver.StartPostgres18, settings)
}

func newPostgres(t testing.TB, start func(...string) (*dbserver.Postgres, error), settings []string) *Postgres {
	t.Helper()
	server, err := start(settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	pool, err := pgxpool.New(context.Background(), server.DSN+"&pool_max_conns=10")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return &Postgres{server, pool, t}
}

// Exec runs each text in a transaction of its own.
func (p *Postgres) Exec(statements ...string) {
	p.t.Helper()
	for _, sql := range statements {
		if _, err := p.Pool.Exec(p.t.Context(), sql); err != nil {
			p.t.Fatalf("%s: %v", sql, err)
		}
	}
}

// Texts returns the rows of a query that gives one column of text.
func (p *Postgres) Texts(sql string) []string {
	p.t.Helper()
	rows, _ := p.Pool.Query(p.t.Context(), sql, pgx.QueryExecModeSimpleProtocol) // CollectRows returns the error
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		p.t.Fatalf("%s: %v", sql, err)
	}
	return texts
}

// Restart ends the server by stop, which is Crash or Shutdown, and starts it again.
func (p *Postgres) Restart(stop func() error) {
	p.t.Helper()
	if err := stop(); err != nil {
		p.t.Fatal(err)
	}
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.Pool.Reset()
}
