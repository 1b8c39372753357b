package released

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
)

// aliases give a broker's topics the ids that they had when a fixture was written. The
// manifest and the state directory hold those, and no broker lets one be chosen. So they
// are swapped on the wire, and the fixture is loaded as it was stored. Sixteen random
// bytes are never anything else.
type aliases struct {
	mu        sync.RWMutex
	old, live [][16]byte
}

func (a *aliases) add(old, live [16]byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.old, a.live = append(a.old, old), append(a.live, live)
}

func (a *aliases) swap(frame []byte, toOld bool) []byte {
	a.mu.RLock()
	defer a.mu.RUnlock()
	from, to := a.old, a.live
	if toOld {
		from, to = to, from
	}
	for i := range from {
		if bytes.Contains(frame, from[i][:]) {
			frame = bytes.ReplaceAll(frame, from[i][:], to[i][:])
		}
	}
	return frame
}

func (a *aliases) listen(network, address string) (net.Listener, error) {
	l, err := net.Listen(network, address)
	return aliasListener{l, a}, err
}

type aliasListener struct {
	net.Listener
	aliases *aliases
}

func (l aliasListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &aliasConn{Conn: conn, aliases: l.aliases}, err
}

type aliasConn struct {
	net.Conn
	aliases *aliases
	unread  []byte
}

// Read takes in a whole request at a time, so that no id is cut in two.
func (c *aliasConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		size := make([]byte, 4)
		if _, err := io.ReadFull(c.Conn, size); err != nil {
			return 0, err
		}
		request := make([]byte, binary.BigEndian.Uint32(size))
		if _, err := io.ReadFull(c.Conn, request); err != nil {
			return 0, err
		}
		c.unread = bytes.Join([][]byte{size, c.aliases.swap(request, false)}, nil)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Write relies on the broker to give it whole responses.
func (c *aliasConn) Write(p []byte) (int, error) { return c.Conn.Write(c.aliases.swap(p, true)) }
