package main

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestVerifyPassesWhatJoinWroteUntilTheInputsChange(t *testing.T) {
	t.Parallel()
	s := newShop(t, kafkatest.Fake(t), 20, 2)
	s.change(1000)
	p := s.join(shopJoin)
	s.await(p, s.want())
	p.stop()
	weir(t, s.args("verify", shopJoin)...).wantExit(0, "RIGHT")

	s.change(100)
	weir(t, s.args("verify", shopJoin)...).wantExit(1, "WRONG", "missing: ", "stray: ", "stale: ")
}
