//go:build integration && unix

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaSinkClickHouseMirrorsAJoinAcrossAKill(t *testing.T) {
	c, db := kafkatest.Real(t), dbtest.NewClickHouse(t)
	orders, lines, full := c.Prefix+"orders", c.Prefix+"lines", c.Prefix+"full"
	produceLines(t, c, `{"id":1,"customer":"Ada"}`+"\n"+`{"id":2,"customer":"Grace"}`, orders, "--key", "id", "--create").wantExit(0)
	produceLines(t, c, `{"id":10,"order_id":1,"product":"kettle"}`, lines, "--key", "id", "--create").wantExit(0)
	call := on(c, "sink", "clickhouse", "--dsn", db.DSN, "--topic", full, "--table", `Order "Lines"`, "--app-id", c.Prefix+"sink")
	weir(t, append(slices.Clip(call), "--mode", "upsert")...).wantExit(2, "append or mirror")
	weir(t, append(slices.Clip(call), "--dsn", db.DSN+"x")...).wantExit(1, "check the DSN's database")

	call = append(call, "--mode", "mirror")
	sink := weir(t, call...) // before its topic exists
	weir(t, on(c, "join", "--parent", orders, "--child", lines, "--on", "order_id", "--as", "lines", "--to", full,
		"--app-id", c.Prefix+"join", "--state-dir", t.TempDir())...)
	want := func(rows string) {
		t.Helper()
		sink.until("the table has "+rows, func() bool {
			got, _ := db.Query("SELECT customer, lines.product FROM `Order \"Lines\"` FINAL ORDER BY id") // it is missing at first
			return got == rows
		})
		if strings.Contains(sink.output(), dbtest.ClickHousePassword) {
			t.Errorf("the password is in the output:\n%s", sink.output())
		}
	}
	want("Ada\t['kettle']\nGrace\t[]\n")

	sink.kill()
	produceLines(t, c, `{"id":10,"order_id":2,"product":"kettle"}`, lines, "--key", "id").wantExit(0)
	produceLines(t, c, `{"id":1}`, orders, "--key", "id", "--delete").wantExit(0)
	sink = weir(t, call...)
	want("Grace\t['kettle']\n")
	sink.stop()
}
