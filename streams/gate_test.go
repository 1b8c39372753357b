package streams_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// A gate lets some requests pass, and holds up the rest until it is opened.
type gate struct {
	passes atomic.Int64
	opened context.Context
	open   context.CancelFunc
}

func newGate(t *testing.T, passes int64) *gate {
	g := &gate{}
	g.passes.Store(passes)
	g.opened, g.open = context.WithCancel(t.Context())
	return g
}

// dialer puts the gate before the requests of a kind that mention something.
func (g *gate) dialer(kind kmsg.Key, mention []byte) kgo.Opt {
	return beforeEach(kind, func(request []byte) error {
		if bytes.Contains(request, mention) && g.passes.Add(-1) < 0 {
			<-g.opened.Done()
		}
		return nil
	})
}

// beforeEach shows a client's requests of a kind to a function, before they are sent.
// An error fails the connection instead.
func beforeEach(kind kmsg.Key, see func(request []byte) error) kgo.Opt {
	return kafkatest.WrapConns(func(conn net.Conn) net.Conn {
		return &watchedConn{Conn: conn, kind: kind, see: see}
	})
}

type watchedConn struct {
	net.Conn
	kind kmsg.Key
	see  func(request []byte) error
}

func (c *watchedConn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == c.kind {
		if err := c.see(request); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(request)
}
