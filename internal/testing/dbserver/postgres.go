//go:build unix

package dbserver

import (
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

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// Password is that of the superuser "postgres". Tests look for it in logs.
const Password = "pg-s3cret-Pa55"

// A Postgres is a server with a directory of its own.
type Postgres struct {
	// DSN is the superuser's, for the database "postgres".
	DSN  string
	Port int

	bin, dir string
	owner    *syscall.Credential // nil unless we are root, as whom PostgreSQL will not run
}

// StartPostgres starts a new server with wal_level=logical, and further settings
// written as "name=value". It takes the programs from $WEIR_POSTGRES_BIN, the PATH, or
// where Debian puts them.
func StartPostgres(settings ...string) (*Postgres, error) {
	return startPostgres(postgresPrograms, settings)
}

// StartPostgres18 is StartPostgres for that version, which scripts/postgres18 finds or installs.
func StartPostgres18(settings ...string) (*Postgres, error) {
	return startPostgres(postgres18Programs, settings)
}

var postgres18Programs = sync.OnceValues(func() (string, error) {
	root, err := checkout.Root()
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	script := exec.Command(filepath.Join(root, "scripts", "postgres18"))
	script.Stderr = &stderr
	dir, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/postgres18: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(dir)), nil
})

func startPostgres(programs func() (string, error), settings []string) (_ *Postgres, err error) {
	p := &Postgres{}
	if p.bin, err = programs(); err != nil {
		return nil, err
	}
	if p.Port, err = freePort(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "weir-postgres-"); err != nil {
		return nil, err
	}
	p.DSN = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", Password, p.Port)
	if err = p.initialize(settings); err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	return p, nil
}

func postgresPrograms() (string, error) {
	if dir := os.Getenv("WEIR_POSTGRES_BIN"); dir != "" {
		return dir, nil
	}
	if program, err := exec.LookPath("pg_ctl"); err == nil {
		return filepath.Dir(program), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/[0-9][0-9]/bin/pg_ctl"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errors.New("PostgreSQL's server is not installed; install the package postgresql, or set WEIR_POSTGRES_BIN to the directory of pg_ctl")
}

func (p *Postgres) initialize(settings []string) error {
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(nobody.Uid) // numbers on every Unix
		gid, _ := strconv.Atoi(nobody.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(p.dir, uid, gid); err != nil {
			return err
		}
	}
	password := filepath.Join(p.dir, "password")
	if err := os.WriteFile(password, []byte(Password), 0o644); err != nil {
		return err
	}
	if err := p.call("initdb", "--no-sync", "--username=postgres", "--auth=scram-sha-256", "--pwfile", password, "--encoding=UTF8", "--locale=C"); err != nil {
		return err
	}
	text := fmt.Sprintf("listen_addresses='127.0.0.1'\nport=%d\nunix_socket_directories=''\nwal_level=logical\n", p.Port)
	text += strings.Join(settings, "\n") + "\n"
	return os.WriteFile(filepath.Join(p.dir, "data", "postgresql.conf"), []byte(text), 0o644)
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
func (p *Postgres) Log() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log")) // there is none before the first start
	return string(text)
}

// Close ends the server, if it runs, and deletes its data.
func (p *Postgres) Close() error {
	_ = p.Crash() // it may be down
	return os.RemoveAll(p.dir)
}
