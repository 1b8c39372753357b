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
	// Values that travel as text mean the same whatever the server's or the role's settings.
	for name, value := range map[string]string{
		"client_encoding": "UTF8", "datestyle": "ISO", "timezone": "UTC", "intervalstyle": "iso_8601",
		"extra_float_digits": "3", "bytea_output": "hex", "standard_conforming_strings": "on",
	} {
		maps.DeleteFunc(config.RuntimeParams, func(theirs, _ string) bool { return strings.EqualFold(theirs, name) })
		config.RuntimeParams[name] = value
	}
	return config, nil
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

// transientCodes are the classes and codes of SQLSTATE that another try may not meet: a broken
// connection, a deadlock, a lack of resources, a shutdown, a lock or a slot that is
// taken, a timeout, and a standby that has yet to be promoted.
var transientCodes = []string{"08", "40", "53", "57", "55P03", "55006", "25P03", "25006"}

// classify marks an error of the driver, or nil, for package retry if the server is
// unavailable or busy, and adds the fix to a refused login.
func classify(err error) error {
	code := sqlState(err)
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
