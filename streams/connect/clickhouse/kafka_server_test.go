//go:build integration && unix

package clickhouse_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
)

func TestKafkaProfileThatCutsAnswersShortCostsNoRow(t *testing.T) {
	t.Parallel()
	var users []dbtest.ClickHouseUser
	for i, settings := range [][]string{
		{"limit=1000"},
		{"limit=1", "offset=2"},
		{"additional_result_filter=0"},
		{"additional_table_filters={'system.tables':'0'}"},
		{"max_result_rows=100", "result_overflow_mode=break", "max_block_size=10"},
		{"empty_result_for_aggregation_by_empty_set=1", "data_type_default_nullable=1", "final=1"},
	} {
		users = append(users, dbtest.ClickHouseUser{Name: fmt.Sprint("u", i), Grants: owner.Grants, Settings: settings})
	}
	limited := dbtest.ClickHouseUser{Name: "limited", Grants: owner.Grants, Settings: []string{"max_rows_to_read=1200", "read_overflow_mode=break", "max_block_size=100"}}
	s := newScene(t, 1, append(users, limited)...)
	for _, user := range users {
		t.Log(user.Settings)
		s.next(user.Name)
		s.options.DSN = s.db.DSNOf(user.Name)
		s.produceIDs(0, 1501)
		s.start().catchUp().stop()
		s.wantIDs(1501)
		s.wantType("id", "Int64")
	}

	// A limit on resources is not overridden. It stops the sink.
	s.next("limited")
	s.options.DSN = s.db.DSNOf("limited")
	s.produceIDs(0, 1501)
	s.start().fails("max_rows_to_read", "lift that limit")
	s.options.DSN += "?max_rows_to_read=0"
	s.start().catchUp().stop()
	s.wantIDs(1501)
}

func TestKafkaFailureOfTheServersDiskIsWaitedOut(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.produceIDs(0, 10)
	s.start().catchUp().stop()
	part := s.db.Texts("SELECT path FROM system.parts WHERE active AND table = 'weir_fences'")[0]
	rename := func(from, to string) {
		if err := os.Rename(part+from, part+to); err != nil {
			t.Fatal(err)
		}
	}
	s.db.Exec("SYSTEM STOP MERGES")
	for i, c := range []struct{ file, code string }{{"data.bin", "Code: 107"}, {"data.cmrk4", "Code: 1001"}} {
		s.db.Exec("SYSTEM DROP MARK CACHE")
		rename(c.file, "away")
		s.produceIDs(10*i+10, 10*i+20)
		sink := s.start()
		sink.waitsFor(c.code)
		rename("away", c.file)
		sink.catchUp().stop()
	}

	// No file makes a call of the system fail, so the server is asked for that error.
	var failed atomic.Bool
	s.options.DSN = s.through(func(_ string, body []byte) []byte {
		if bytes.HasPrefix(body, []byte("INSERT INTO `")) && !failed.Swap(true) {
			return []byte("SELECT throwIf(1, 'a call failed', toInt16(425)) SETTINGS allow_custom_error_code_in_throwif = 1")
		}
		return body
	})
	s.produceIDs(30, 40)
	if log := s.start().catchUp().log.String(); !strings.Contains(log, "Code: 425") {
		t.Error("the log lacks the error")
	}
	s.wantIDs(40)
}
