package target

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirstreams/weir/internal/kafka"
)

// The codes of SQLSTATE that are dealt with on their own.
const (
	noPrivilege  = "42501"
	noTable      = "42P01"
	lockTimeout  = "55P03"
	noFunction   = "42883"
	notSupported = "0A000"
	inUse        = "2BP01"
)

func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// A refusalError is the fault of one of the rows of an attempt.
type refusalError struct{ error }

// refusal returns nil unless the server's error is one that a row can cause.
func (c *connection) refusal(err error) error {
	var fix string
	switch code := codeOf(err); {
	case errors.As(err, new(refusalError)):
		return err
	case code == "22021" || code == "22P05":
		fix = "PostgreSQL's text and jsonb cannot hold a NUL, nor a character that the database's encoding lacks, so remove it before the topic"
	case code == "22001" || code == "22003":
		fix = "widen the column"
	case strings.HasPrefix(code, "22"), code == "42601": // tsvector and tsquery call a bad value a syntax error
		fix = "give the column a type that takes the value"
	case strings.HasPrefix(code, "23"):
		fix = "drop or relax the constraint, or give it the rows that it needs"
	case strings.HasPrefix(code, "54"):
		fix = "the value is too large or too deep for its column or an index on it, so change that"
	case code == "21000" || code == "P0001": // two rows of one key, and RAISE EXCEPTION
		fix = "change the trigger that objects"
	default:
		return nil
	}
	return refusalError{fmt.Errorf("table %s says: %w; %s", c.name, err, fix)}
}

func (c *connection) skippedWrite() error {
	return refusalError{fmt.Errorf("table %s has skipped the write; change the trigger, rule or policy that does so", c.name)}
}

func (c *connection) cannotWrite(err error) error {
	if err == nil || errors.Is(err, errCannotList) {
		return err
	}
	switch codeOf(err) {
	case noPrivilege:
		return fmt.Errorf("cannot write to table %[1]s: %[2]w. Unless a policy or a trigger is the cause, run:\n  GRANT SELECT, INSERT, UPDATE, DELETE ON %[1]s TO %[3]s", c.name, err, quote(c.role))
	case noTable:
		// Once the table is opened again, the progress tells whether anything was lost.
		if answer, _ := errors.AsType[*pgconn.PgError](err); answer.Where == "" { // not in a trigger
			return fmt.Errorf("%w: %w", ErrChanged, err)
		}
	}
	return fmt.Errorf("cannot write to table %s: %w", c.name, err)
}

func (c *connection) cannotKeepProgress(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("cannot keep progress in table %s: %w", c.progressName(), err)
	switch codeOf(err) {
	case noPrivilege:
		return fmt.Errorf("%w. Run:\n  GRANT SELECT, INSERT, UPDATE ON %s TO %s", err, c.progressName(), quote(c.role))
	case noTable:
		return fmt.Errorf("%w: %w", ErrChanged, err)
	case lockTimeout:
		return fmt.Errorf("%w; another session holds its row, and pg_stat_activity shows which", err)
	}
	return err
}

func (c *connection) cannotCreate(name Name, err error) error {
	if codeOf(err) == noPrivilege {
		return fmt.Errorf("cannot create table %s: %w. Create it, or run:\n  GRANT CREATE ON SCHEMA %s TO %s", name, err, quote(name.schema), quote(c.role))
	}
	return fmt.Errorf("cannot create table %s: %w", name, err)
}

func (c *connection) cannotAlter(why, statement string, err error) error {
	switch code := codeOf(err); {
	case code == noPrivilege:
		return fmt.Errorf("%s: %w. Make role %s the table's owner, or run as its owner:\n  %s", why, err, quote(c.role), statement)
	case code == notSupported || code == inUse || strings.HasPrefix(code, "42"):
		answer, _ := errors.AsType[*pgconn.PgError](err)
		return fmt.Errorf("%s: %w (%q). Drop what depends on the column and create it again afterwards, and meanwhile run:\n  %s", why, err, answer.Detail, statement)
	}
	return fmt.Errorf("%s, and table %s cannot be altered: %w", why, c.name, err)
}

// StartOver is the advice for a table that cannot be brought into line with its topic in place.
func StartOver(app string) string {
	return fmt.Sprintf("To start over, stop the sink and call postgres.ResetSink, or run with the sink's DSN and brokers:\n  weir reset --app-id %s --dsn URL", app)
}

func (c *connection) progressName() Name { return Name{c.name.schema, progressTable} }

// An app's id has no quote in it, and these statements are only shown.
func (c *connection) forget() string {
	return fmt.Sprintf("DELETE FROM %s WHERE app_id = '%s'", c.progressName(), c.app)
}

func (c *connection) replaced() error {
	return fmt.Errorf("%w: table %s was dropped or replaced since app %q wrote to it. To fill it from the start of the topic, run:\n  %s\n"+
		"If the new table has the old one's rows, run this instead:\n  UPDATE %s SET target = NULL WHERE app_id = '%[3]s'",
		kafka.ErrDataLoss, c.name, c.app, c.forget(), c.progressName())
}
