//go:build integration

package main

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaADatabasesErrorCannotForgeALineOrDriveTheTerminal(t *testing.T) {
	s, db := newJoinSite(t, kafkatest.Real(t), "notes"), dbtest.NewPostgres(t)
	db.Exec(`CREATE TABLE notes (id bigint PRIMARY KEY, text text);
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no %', NEW.text; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION refuse()`)
	s.table("notes", "id bigint", "text text")(1, "a\x1b[2J\u009b\r\nFORGED")
	args := on(s.Cluster, "sink", "postgres", "--dsn", db.DSN, "--topic", s.Prefix+"notes", "--table", "notes", "--app-id", s.Prefix+"sink")

	stopped := weir(t, args...).wantExit(1, `no a\u001b[2J\u009b\u000d\nFORGED`, "\n  To set such records aside")
	logging := weir(t, append(args, "--json", "--dead-letter-topic", s.Prefix+"dead")...)
	logging.until("it has logged the row", func() bool { return strings.Contains(logging.output(), "FORGED") })
	logging.stop()
	for line := range strings.Lines(stopped.output() + logging.output()) {
		if strings.ContainsAny(line, "\x1b\u009b\r") || strings.HasPrefix(strings.TrimSpace(line), "FORGED") {
			t.Errorf("it writes the line %q", line)
		}
	}
}
