package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/weirstreams/weir/streams/monitor"
)

// serveStatus serves --http on a goroutine of beside, until the server is closed.
func serveStatus(address string, handler http.Handler, log *slog.Logger, beside *sync.WaitGroup) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve --http %s: %w; give a free host:port of this machine", address, err)
	}
	server := monitor.NewServer(handler)
	log.Info("serving the status page", "url", "http://"+listener.Addr().String()+"/")
	beside.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", "error", err)
		}
	})
	return server, nil
}
