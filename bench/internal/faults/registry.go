package faults

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// A registry has two addresses: one for the workload that always serves, and one for
// the instances that can be taken down.
type registry struct {
	inner *srfake.Registry
	front *httptest.Server

	unavailable atomic.Bool
	refused     atomic.Int64
}

func startRegistry() *registry {
	r := &registry{inner: srfake.New()}
	handler := r.inner.Handler()
	r.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case !r.unavailable.Load():
			handler.ServeHTTP(w, request)
		case r.refused.Add(1)%2 == 0:
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
		default:
			panic(http.ErrAbortHandler) // hangs up without an answer
		}
	}))
	return r
}

func (r *registry) close() {
	r.front.Close()
	r.inner.Close()
}
