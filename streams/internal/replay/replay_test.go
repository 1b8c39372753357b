package replay

import (
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/internal/retry"
)

func TestAFetchMustGoOnFromThePosition(t *testing.T) {
	const position = 10
	for name, c := range map[string]struct {
		first, logStart int64
		continues       bool
	}{
		"the next record":                  {10, 0, true},
		"the next record, deleted since":   {10, 15, true},
		"past a hole that compaction left": {14, 10, true},
		"moved up to the start of the log": {14, 14, false},
		"moved down to the end of the log": {7, 0, false},
	} {
		fetched := kgo.FetchPartition{LogStartOffset: c.logStart, Records: []*kgo.Record{{Offset: c.first}}}
		if err := CheckContinues(fetched, position); (err == nil) != c.continues {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestABrokerThatHangsUpOnANewConnectionIsWaitedFor(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 1024))
			conn.Close()
		}
	}()
	client, err := kgo.NewClient(kgo.SeedBrokers(listener.Addr().String()), kgo.RequestRetries(0))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := FetchError("in", 0, 0, client.Ping(t.Context())); !retry.Transient(err) {
		t.Errorf("this would stop the app: %v", err)
	}
}
