package main

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

func TestDescribeShowsTopologyMembersAndLag(t *testing.T) {
	c := kafkatest.Fake(t)
	id, _ := startClickCounter(t, c)
	p := weir(t, on(c, "describe", "--app-id", id, "--partitions")...).wantExit(0, "members: 1, lag: 0", "store totals", "clicks [0]", "POSITION")
	t.Log("\n" + p.output())
	if d := decodeReport[admin.Description](weir(t, on(c, "describe", "--app-id", id, "--json")...).wantExit(0)); d.Engine != admin.EngineWeir || len(d.Topics) != 4 {
		t.Errorf("the description is %+v", d)
	}
}

func TestAMisspelledAppIDGetsTheNearest(t *testing.T) {
	c := kafkatest.Fake(t)
	id, _ := startClickCounter(t, c)
	for _, command := range []string{"doctor", "describe", "reset"} {
		weir(t, on(c, command, "--app-id", c.Prefix+"cuonter")...).wantExit(2, `did you mean "`+id+`"?`)
	}
	weir(t, on(c, "describe")...).wantExit(2, "add --app-id")
	weir(t, on(c, "reset")...).wantExit(2, "add --app-id")
}
