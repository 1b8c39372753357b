package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "instance:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	config := streams.Config{
		Memory:       128 << 20,
		StartTimeout: time.Hour, // it may start in the middle of an outage
		Logger:       slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	routes := pflag.StringToString("route", nil, "`broker=proxy`, for each broker")
	registryURL := pflag.String("registry", "", "the Schema Registry's `URL`")
	prefix := pflag.String("prefix", "", "what the topics' names start with")
	pflag.StringVar(&config.AppID, "app-id", "", "Config.AppID")
	pflag.StringVar(&config.StateDir, "state-dir", "", "Config.StateDir")
	pflag.StringVar(&config.InstanceID, "instance-id", "", "Config.InstanceID")
	pflag.IntVar(&config.Standbys, "standbys", 0, "Config.Standbys")
	pflag.Parse()

	for broker := range *routes {
		config.Brokers = append(config.Brokers, broker)
	}
	config.ClientOptions = []kgo.Opt{
		kgo.Dialer(dialer(*routes)),
		// Short, so that faults are quick. A transaction outlives the session, as a
		// zombie can only do harm while its transaction is alive.
		kgo.SessionTimeout(3 * time.Second),
		kgo.TransactionTimeout(5 * time.Second),
		kgo.HeartbeatInterval(200 * time.Millisecond),
	}

	registry, err := schemaregistry.Connect(*registryURL)
	if err != nil {
		return err
	}
	plan, err := buildTopology(*prefix, registry)
	if err != nil {
		return err
	}
	app, err := streams.New(plan, config)
	if err != nil {
		return err
	}
	return app.Run(ctx)
}

// dialer takes a proxy that hangs up before its greeting, which is one byte, for
// a broker that refuses the connection.
func dialer(routes map[string]string) func(ctx context.Context, network, broker string) (net.Conn, error) {
	return func(ctx context.Context, network, broker string) (net.Conn, error) {
		proxy, ok := routes[broker]
		if !ok {
			return nil, fmt.Errorf("broker %s has no proxy; add a --route for it", broker)
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, proxy)
		if err != nil {
			return nil, err
		}
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			_ = conn.Close()
			return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
		}
		return conn, nil
	}
}
