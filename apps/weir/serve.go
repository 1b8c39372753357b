package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/weirstreams/weir/streams/monitor"
)

// runWithStatus runs an app or a connector. Meanwhile it runs report, and serves --http if that is given.
func runWithStatus(ctx context.Context, run func(context.Context) error, report func(context.Context), address string, status func() (http.Handler, error), log *slog.Logger) error {
	var background sync.WaitGroup
	defer background.Wait()
	if address != "" {
		handler, err := status()
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("cannot serve --http %s: %w; give a free host:port of this machine", address, err)
		}
		server := monitor.NewServer(handler)
		defer server.Close()
		log.Info("serving the status page", "url", "http://"+listener.Addr().String()+"/")
		background.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("the HTTP server has stopped", "error", err)
			}
		})
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { report(ctx) })
	if err := run(ctx); err != nil {
		return appError{err}
	}
	return nil
}
