package access

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

// Dial returns a franz-go client once a broker has let it in, for work outside an app.
// It tries each broker once, and its error names the fix as an app's does. The caller
// closes the client.
func (s Settings) Dial(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	if len(s.Brokers) == 0 {
		return nil, errors.New("Settings.Brokers is empty; give at least one host:port")
	}
	own, err := s.ClientOptions()
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(append(append(own, kgo.SeedBrokers(s.Brokers...)), opts...)...)
	if err != nil {
		return nil, err
	}
	if err := kafka.PingOnce(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
