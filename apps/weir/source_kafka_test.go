//go:build integration && unix

package main

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaASourcesDryRunShowsItsStatementsAndWhatWouldBeParked(t *testing.T) {
	t.Parallel()
	k, db := kafkatest.Real(t), dbtest.NewPostgres(t)
	db.Exec("CREATE TABLE users (id int PRIMARY KEY, password_hash text)", "CREATE TABLE keyless (id int)")
	call := func(args ...string) *process {
		return weir(t, on(k, append([]string{"source", "postgres", "--dsn", db.DSN, "--prefix", k.Prefix, "--dry-run"}, args...)...)...)
	}
	call("--tables", "users", "--exclude", "users.password_hash").wantExit(0,
		"CREATE PUBLICATION", "pg_create_logical_replication_slot", `ADD TABLE ONLY "public"."users"`, `It would load table "users"`, `left out  ["password_hash"]`)
	call("--tables", "users,keyless", "--json").wantExit(1, `"action": "park"`, "ADD PRIMARY KEY", "some tables would be parked")
	call("--tables", "user").wantExit(1, `did you mean "users"?`)
	weir(t, on(k, "source", "postgres", "reload", "users", "--app-id", k.Prefix+"absent")...).wantExit(1, "no source has run")
	if made := db.Texts("SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication"); len(made) > 0 {
		t.Errorf("it has made %v", made)
	}
}
