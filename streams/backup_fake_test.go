//go:build !integration

package streams_test

import (
	"net/netip"
	"testing"

	"github.com/weirstreams/weir/streams/embedded"
)

func setupBackedUp(t *testing.T) backedUp {
	t.Parallel()
	var broker *embedded.Cluster
	b, port := backedUp{dir: t.TempDir()}, 0
	b.stopBroker = func() { broker.Close() }
	b.startBroker = func() {
		var err error
		if broker, err = embedded.Start(embedded.Config{BrokerPort: port, Dir: b.dir}); err != nil {
			t.Fatal(err)
		}
		port = int(netip.MustParseAddrPort(broker.Brokers()[0]).Port())
	}
	b.startBroker()
	t.Cleanup(b.stopBroker)
	b.fixture = setupAt(t, broker.Brokers())
	return b
}
