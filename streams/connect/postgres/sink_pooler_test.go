//go:build integration

package postgres_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/testing/dbtest"
)

func TestKafkaSinkWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	// In this style the sign of an interval's first part is that of all.
	db := dbtest.NewPostgres(t, "intervalstyle=sql_standard")
	for _, mode := range []string{"session", "transaction"} {
		t.Run(mode, func(t *testing.T) {
			// In transaction mode each transaction finds its session as a stranger would have left it.
			pooler := dbtest.NewPgBouncer(t, db, "pool_mode="+mode, "server_reset_query_always=1", "server_login_retry=0")
			r := newSinkRig(t, db, mode, 2)
			r.options.DSN = pooler.DSN + "&lock_timeout=20s"
			key, value := r.schema("id int"), r.schema(`span {"type":"string","sqlType":"interval"}`)
			r.send(key(1), value("-1 2:00:00"), key(2), value("P1D"))
			s := r.start().drain()

			r.check(db.Shutdown())
			s.until("it says that it waits", func() bool { return strings.Contains(s.Status().NotReady, "PostgreSQL is unavailable") })
			r.check(db.Start())
			db.Pool.Reset()
			r.send(key(2), nil, key(3), r.schema("more int")(3))
			s.drain()
			r.want(`SELECT concat_ws('/', id, extract(epoch FROM span)::int, more) FROM "`+mode+`" ORDER BY id`, "1/-79200", "3/3")

			r.options.DSN = strings.Replace(pooler.DSN, dbtest.Password, "wrong", 1)
			_ = r.start().failure("authentication failed", "check the DSN's user and password")
		})
	}

	t.Run("it leaves no setting to the pool's next client", func(t *testing.T) {
		pooler := dbtest.NewPgBouncer(t, db, "pool_mode=transaction", "default_pool_size=1")
		r := newSinkRig(t, db, "shared", 1)
		r.options.DSN = pooler.DSN
		r.send(r.schema("id int")(1), r.schema("n int")(1))
		r.start().drain()
		conn, err := pgx.Connect(t.Context(), pooler.DSN+"&default_query_exec_mode=exec")
		r.check(err)
		defer conn.Close(t.Context())
		var left string
		r.check(conn.QueryRow(t.Context(), `
			SELECT concat_ws('/', current_setting('intervalstyle'), current_setting('lock_timeout'), count(*)) FROM pg_prepared_statements`).Scan(&left))
		if left != "sql_standard/0/0" {
			t.Errorf("the next client has interval style, lock timeout and prepared statements %s", left)
		}
	})
}
