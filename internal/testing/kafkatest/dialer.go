package kafkatest

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kgo"
)

// WrapConns has a client use what wrap makes of each of its connections.
func WrapConns(wrap func(net.Conn) net.Conn) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	})
}
