//go:build unix

package dbtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// Password is that of the superuser "postgres". Tests look for it in logs.
const Password = "pg-s3cret-Pa55"

// A Postgres is a server with a directory of its own.
type Postgres struct {
	// DSN is the superuser's, for the database "postgres".
	DSN  string
	Port int
	Pool *pgxpool.Pool // the superuser's connections

	t        testing.TB
	bin, dir string
	owner    *syscall.Credential // nil unless we are root, as whom PostgreSQL will not run
}

// NewPostgres starts a server for as long as the test lasts, with wal_level=logical, and
// further settings written as "name=value". It takes the programs from $WEIR_POSTGRES_BIN,
// the PATH, or where Debian puts them.
func NewPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	return newPostgres(t, postgresPrograms, settings)
}

// NewPostgres18 is NewPostgres for that version, which scripts/postgres18 finds or installs.
func NewPostgres18(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	return newPostgres(t, postgres18Programs, settings)
}

var postgres18Programs = sync.OnceValues(func() (string, error) { return checkout.Output("postgres18") })

func newPostgres(t testing.TB, programs func() (string, error), settings []string) *Postgres {
	t.Helper()
	bin, err := programs()
	check(t, err)
	return startPostgres(t, bin, settings, func(p *Postgres) error {
		password := filepath.Join(p.dir, "password")
		check(t, os.WriteFile(password, []byte(Password), 0o644))
		return p.call("initdb", "--no-sync", "--username=postgres", "--auth=scram-sha-256", "--pwfile", password, "--encoding=UTF8", "--locale=C")
	})
}

// Standby starts a copy of the server that follows it through a physical slot, until pg_promote is called there.
func (p *Postgres) Standby(settings ...string) *Postgres {
	p.t.Helper()
	return startPostgres(p.t, p.bin, settings, func(standby *Postgres) error {
		return standby.call("pg_basebackup", "--dbname", p.DSN, "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--create-slot", "--slot=standby")
	})
}

// startPostgres runs a server on the data that fill makes.
func startPostgres(t testing.TB, bin string, settings []string, fill func(*Postgres) error) *Postgres {
	t.Helper()
	p := &Postgres{Port: freePort(t), t: t, bin: bin, dir: serverDir(t, "postgres")}
	p.DSN = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", Password, p.Port)
	p.initialize(settings, fill)
	t.Cleanup(func() { _ = p.Crash() }) // it may be down
	check(t, p.Start())
	pool, err := pgxpool.New(context.Background(), p.DSN+"&pool_max_conns=10")
	check(t, err)
	p.Pool = pool
	t.Cleanup(p.Pool.Close)
	return p
}

func postgresPrograms() (string, error) {
	if dir := os.Getenv("WEIR_POSTGRES_BIN"); dir != "" {
		return dir, nil
	}
	if program, err := exec.LookPath("pg_ctl"); err == nil {
		program, err = filepath.EvalSymlinks(program) // only some of the programs may be linked to the PATH
		return filepath.Dir(program), err
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/[0-9][0-9]/bin/pg_ctl"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errors.New("PostgreSQL's server is not installed; install the package postgresql, or set WEIR_POSTGRES_BIN to the directory of pg_ctl")
}

func (p *Postgres) initialize(settings []string, fill func(*Postgres) error) {
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		check(p.t, err)
		uid, _ := strconv.Atoi(nobody.Uid) // numbers on every Unix
		gid, _ := strconv.Atoi(nobody.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(p.t, os.Chown(p.dir, uid, gid))
	}
	check(p.t, fill(p))
	text := fmt.Sprintf("listen_addresses='127.0.0.1'\nport=%d\nunix_socket_directories=''\nwal_level=logical\n", p.Port)
	text += strings.Join(settings, "\n") + "\n"
	check(p.t, os.WriteFile(filepath.Join(p.dir, "data", "postgresql.conf"), []byte(text), 0o644))
}

func (p *Postgres) call(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", filepath.Join(p.dir, "data")}, args...)...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s%s", program, args, err, out, p.Log())
	}
	return nil
}

// Start starts the server again after Crash or Shutdown, and waits until it serves.
func (p *Postgres) Start() error {
	return p.call("pg_ctl", "start", "--wait", "--timeout=120", "--log", filepath.Join(p.dir, "log"))
}

// Crash ends the server with no checkpoint, so that it has to recover.
func (p *Postgres) Crash() error { return p.call("pg_ctl", "stop", "--mode=immediate") }

// Shutdown ends the server cleanly.
func (p *Postgres) Shutdown() error { return p.call("pg_ctl", "stop", "--mode=fast") }

// Log returns what the server has logged.
func (p *Postgres) Log() string { return readLog(p.dir) }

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
	check(p.t, stop())
	check(p.t, p.Start())
	p.Pool.Reset()
}
