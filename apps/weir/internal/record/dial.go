package record

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// listenPatience is enough for a `weir dev &` on the line before to open its port.
const listenPatience = 2 * time.Second

// onceListening dials again for a moment, if the connection could not even be made.
func onceListening(ctx context.Context, dial func() (*kgo.Client, error)) (*kgo.Client, error) {
	for began := time.Now(); ; {
		client, err := dial()
		if failed, ok := errors.AsType[*net.OpError](err); !ok || failed.Op != "dial" || time.Since(began) >= listenPatience {
			return client, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, err
		}
	}
}
