//go:build unix

package dbtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A PgBouncer is a pooler in front of all the databases of a [Postgres].
type PgBouncer struct {
	// DSN is the superuser's, for the database "postgres".
	DSN string

	dir string
}

// NewPgBouncer starts one for as long as the test lasts. It has its default settings, but for
// those written as "name=value". It takes the program from the PATH, or where Debian puts it.
func NewPgBouncer(t testing.TB, postgres *Postgres, settings ...string) *PgBouncer {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		t.Fatal("PgBouncer is not installed; install the package pgbouncer")
	}
	port := freePort(t)
	address := fmt.Sprint("127.0.0.1:", port)
	b := &PgBouncer{DSN: fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", Password, address), dir: serverDir(t, "pgbouncer")}
	config := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr=127.0.0.1\nlisten_port=%d\nunix_socket_dir=\nauth_file=users\n%s\n",
		postgres.Port, port, strings.Join(settings, "\n"))
	check(t, os.WriteFile(filepath.Join(b.dir, "pgbouncer.ini"), []byte(config), 0o644))
	check(t, os.WriteFile(filepath.Join(b.dir, "users"), fmt.Appendf(nil, "%q %q\n", "postgres", Password), 0o644))
	if owner := postgres.owner; owner != nil { // it will not run as root either
		check(t, os.Chown(b.dir, int(owner.Uid), int(owner.Gid)))
	}
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: postgres.owner}
	serve(t, "PgBouncer", cmd, b.dir, port, time.Minute)
	return b
}

// Log returns what the pooler has logged.
func (b *PgBouncer) Log() string { return readLog(b.dir) }
