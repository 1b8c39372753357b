package main

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestDevRunsTheTutorialAndGoesOnAfterRestarts(t *testing.T) {
	dir, state := t.TempDir(), t.TempDir()
	dev, c := devStart(t, "--dir", dir)
	run := func(call string) *process { return weir(t, on(c, strings.Fields(call)...)...) }
	startJoin := func() *process {
		call := strings.Fields("join --parent orders --child order_lines --on order_id --as lines --to orders-full --state-dir")
		return weir(t, on(c, append(call, state)...)...)
	}
	wantFamilies := func(join *process, families ...string) {
		t.Helper()
		join.until("the output is "+strings.Join(families, "\n"), func() bool {
			p := run("consume --topic orders-full --latest --values")
			return p.exitCode() == 0 && p.stdout.String() == strings.Join(families, "\n")+"\n"
		})
	}
	const (
		kettle = `{"id":10,"order_id":1,"product":"kettle","quantity":1,"price":39.90}`
		mug    = `{"id":11,"order_id":1,"product":"mug","quantity":4,"price":6.25}`
		moved  = `{"id":11,"order_id":3,"product":"mug","quantity":4,"price":6.25}`
		ada    = `{"id":1,"customer":"Ada","status":"paid","lines":[`
		grace  = `{"id":2,"customer":"Grace","status":"shipped","lines":[{"id":12,"order_id":2,"product":"teapot","quantity":1,"price":24.00}]}`
		edsger = `{"id":3,"customer":"Edsger","status":"new","lines":[`
	)

	run("produce --topic orders --key id ../../examples/orders.jsonl").wantExit(0, "3 rows")
	run("produce --topic order_lines --key id ../../examples/order_lines.jsonl").wantExit(0, "3 rows")
	join := startJoin()
	wantFamilies(join, ada+kettle+","+mug+"]}", grace, edsger+"]}")

	restart := func(end func(*process)) *kafkatest.Cluster {
		join.stop()
		end(dev)
		dev, c = devStart(t, "--dir", dir)
		join = startJoin()
		return c
	}
	produceLines(t, restart((*process).stop), moved, "order_lines", "--key", "id").wantExit(0)
	wantFamilies(join, ada+kettle+"]}", grace, edsger+moved+"]}")

	produceLines(t, restart((*process).kill), `{"id": 10}`, "order_lines", "--key", "id", "--delete").wantExit(0)
	wantFamilies(join, ada+"]}", grace, edsger+moved+"]}")
}
