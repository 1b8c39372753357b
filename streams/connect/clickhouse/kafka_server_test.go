//go:build integration && unix

package clickhouse_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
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

// The test server cannot replicate. So its database is made to look Replicated, and the statements are
// parsed by it as they are, and run with the engines that do not replicate.
func TestKafkaReplicatedDatabaseGetsReplicatedTables(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.produceIDs(0, 10)
	created := make(chan string, 100)
	s.options.Mode, s.options.DSN = clickhouse.Mirror, s.through(func(_ string, body []byte) []byte {
		if bytes.HasPrefix(body, []byte("CREATE")) {
			created <- string(body)
		}
		return []byte(strings.NewReplacer(", engine FROM system.databases", ", 'Replicated' AS engine FROM system.databases", "ENGINE = Replicated", "ENGINE = ").Replace(string(body)))
	})
	s.start().fails("only one replica would have its rows", "engine ReplicatedReplacingMergeTree")
	for _, want := range []string{"ENGINE = ReplicatedReplacingMergeTree(epoch)", "ENGINE = ReplicatedReplacingMergeTree(_version, _deleted) ORDER BY (`id`) SETTINGS replicated_deduplication_window = 10000"} {
		statement := <-created
		if !strings.Contains(statement, want) {
			t.Errorf("the statement lacks %q: %s", want, statement)
		}
		s.db.Exec("EXPLAIN AST " + statement)
	}
}

func TestKafkaFailureOfTheServersDiskIsWaitedOut(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	host := fmt.Sprint("127.0.0.1:", s.db.Port)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	var inserts atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		codes := []string{"107", "425"}
		if r.URL.Query().Has("insert_deduplication_token") && int(inserts.Add(1)) <= len(codes) {
			w.Header().Set("X-ClickHouse-Exception-Code", codes[inserts.Load()-1])
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	s.options.DSN = strings.Replace(s.db.DSN, host, proxy.Listener.Addr().String(), 1)
	s.produceIDs(0, 10)
	s.start().catchUp()
	s.wantIDs(10)
}
