//go:build unix

package dbserver

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// freePort picks from below the ports that the system and scripts/kafka hand out,
// since a server's port is unbound until it starts, and during each restart.
func freePort() (port int, err error) {
	for range 20 {
		port = 10000 + rand.IntN(9000)
		var listener net.Listener
		if listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("found no free port: %w", err)
}
