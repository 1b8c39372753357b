package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// parseDSN never repeats the text, in which the driver cannot always find the password to hide.
func parseDSN(dsn, appID string) (*pgx.ConnConfig, error) {
	const form = "write it as postgres://user:password@host:5432/database, with %XX for special characters, or as host=H user=U dbname=D"
	if dsn == "" {
		return nil, errors.New("the DSN is empty; " + form)
	}
	if hasStrayAt(dsn) {
		return nil, errors.New(`the DSN has an "@" that does not end its user and password; within those, or elsewhere, write "@" as %40 and "/" as %2F`)
	}
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		if file, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("the DSN names a file that cannot be read: %w", file)
		}
		return nil, errors.New("the DSN cannot be read; " + form)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "weir "+appID)
	for name := range textSettings {
		takeParameter(config, name)
	}
	for _, name := range pooledSettings {
		config.RuntimeParams[name] = textSettings[name]
	}
	// A pooler may give each transaction another session, which lacks a statement that was prepared by name.
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return config, nil
}

// textSettings make values that travel as text mean the same whatever the server's or the
// role's settings. A connection starts with only the pooledSettings among them, so a
// transaction that reads or writes values begins with setLocal.
var textSettings = map[string]string{
	"client_encoding": "UTF8", "datestyle": "ISO", "timezone": "UTC", "standard_conforming_strings": "on",
	"intervalstyle": "iso_8601", "extra_float_digits": "3", "bytea_output": "hex",
}

// pooledSettings are those that PgBouncer carries from session to session. It refuses
// a client that starts with any other but application_name.
var pooledSettings = []string{"client_encoding", "datestyle", "timezone", "standard_conforming_strings"}

// setLocal returns statements, with no semicolon after the last, that apply settings
// until the transaction ends. So they never reach a pooler's next client.
func setLocal(settings map[string]string) string {
	escape := strings.NewReplacer(`'`, `''`, `\`, `\\`)
	var statements []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		statements = append(statements, fmt.Sprintf("SET LOCAL %s = E'%s'", name, escape.Replace(settings[name])))
	}
	return strings.Join(statements, "; ")
}

// takeParameter removes a setting from those that a connection starts with, and returns its value or "".
func takeParameter(config *pgx.ConnConfig, name string) (value string) {
	for theirs := range config.RuntimeParams {
		if strings.EqualFold(theirs, name) {
			value = config.RuntimeParams[theirs]
			delete(config.RuntimeParams, theirs)
		}
	}
	return value
}

// hasStrayAt reports whether a URL's password may hold a bare "@" or "/". The driver
// would take the rest of it for the host or the database, which its errors name.
func hasStrayAt(dsn string) bool {
	scheme, rest, _ := strings.Cut(dsn, "://")
	return (scheme == "postgres" || scheme == "postgresql") && strings.LastIndexByte(rest, '@') > strings.IndexAny(rest, "@/")
}

// dial connects. Its error is marked as classify marks it.
func dial(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	return conn, classify(err)
}

// disconnect closes a connection without waiting for a server that does not answer.
func disconnect(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed either way
}

// sqlState returns the code with which the server refused something, or "".
func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// poolerState returns the code that PostgreSQL would give to an error of PgBouncer's own, or "".
// PgBouncer calls them all protocol violations, and unlike the server names no source file.
func poolerState(err error) string {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.Code != "08P01" || refusal.File != "" {
		return ""
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(refusal.Message), phrase) })
	}
	switch {
	case says("authentication failed", "no such user", "login rejected", "ssl required"):
		return "28000"
	case says("no such database"):
		return "3D000"
	case says("unsupported startup parameter", "not allowed"):
		return "0A000"
	}
	return "08006"
}

// transientCodes are the classes and codes of SQLSTATE that another try may not meet: a broken
// connection, a deadlock, a lack of resources, a shutdown, a lock or a slot that is
// taken, a timeout, and a standby that has yet to be promoted.
var transientCodes = []string{"08", "40", "53", "57", "55P03", "55006", "25P03", "25006"}

// classify marks an error of the driver, or nil, for package retry if the server is
// unavailable or busy, and adds the fix to a refused login.
func classify(err error) error {
	code := cmp.Or(poolerState(err), sqlState(err))
	switch {
	case err == nil || retry.Transient(err):
		return err
	case strings.HasPrefix(code, "28"):
		return fmt.Errorf("%w; check the DSN's user and password, and the server's pg_hba.conf", err)
	case code == "3D000":
		return fmt.Errorf("%w; check the DSN's database", err)
	case code != "" && code != "08P01" && slices.ContainsFunc(transientCodes, func(class string) bool { return strings.HasPrefix(code, class) }),
		code == "" && unavailable(err):
		return retry.Later(fmt.Errorf("PostgreSQL is unavailable or busy: %w", err))
	}
	return err
}

func unavailable(err error) bool {
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return false
	}
	return errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.As(err, new(*pgconn.ConnectError)) || pgconn.Timeout(err) || pgconn.SafeToRetry(err)
}

// quote makes one identifier of its parts, such as a schema and a table.
func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }
