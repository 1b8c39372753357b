package monitor

import (
	"net/http"
	"time"
)

// NewServer returns a server that no slow or oversized request can tie up, for [Handler]
// and the route of package query. It has yet to listen, and its fields may be changed.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
}
