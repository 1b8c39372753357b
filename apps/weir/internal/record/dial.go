package record

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// listenTimeout is enough for a `weir dev &` on the line before to open its port.
const listenTimeout = 2 * time.Second

// onceListening dials again for a moment, if the connection could not even be made.
func onceListening(ctx context.Context, dial func() (*kgo.Client, error)) (*kgo.Client, error) {
	for began := time.Now(); ; {
		client, err := dial()
		failed, ok := errors.AsType[*net.OpError](err)
		if !ok || failed.Op != "dial" || time.Since(began) >= listenTimeout || retry.Sleep(ctx, 50*time.Millisecond) != nil {
			return client, err
		}
	}
}
