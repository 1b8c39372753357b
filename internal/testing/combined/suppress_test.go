package combined_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestFutureTimestampDoesNotSuppressItsKeyUntilThen(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Suppress(ktable.From(b, in), "calm", 10*time.Millisecond, topology.MaxTimeJump(100*time.Millisecond)), out)

	d := start(t, b)
	sendAt(d, "b", 1, 1)
	sendAt(d, "a", 2, 1e12)
	sendAt(d, "a", 3, 200)
	wantValues(t, d, 1, 2)
}
