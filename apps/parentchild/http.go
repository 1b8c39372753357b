package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/monitor"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
)

// A service is the app and, under --http, its server.
type service struct {
	*streams.App
	url         string
	closeServer func()
}

// newService starts the server at once, so that probes see the app's start.
func newService(plan *topology.Topology, o options) (*service, error) {
	if o.http == "" {
		app, err := streams.New(plan, o.config)
		return &service{App: app, closeServer: func() {}}, err
	}
	listener, err := net.Listen("tcp", o.http)
	if err != nil {
		return nil, fmt.Errorf("cannot serve --http %s: %w; give a free address of this machine", o.http, err)
	}
	hook, traffic := monitor.ClientMetrics(o.config.AppID)
	o.config.ClientOptions = append(o.config.ClientOptions, hook)

	mux := http.NewServeMux()
	var page http.Handler
	app, err := streams.New(plan, o.config)
	if err == nil {
		page, err = monitor.Handler(app, traffic)
	}
	if err == nil && o.serveTables {
		err = mountTables(mux, app, o.style)
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	mux.Handle("/", page)
	url, log := "http://"+listener.Addr().String()+"/", cmp.Or(o.config.Logger, slog.Default())
	log.Info("serving the status page", "url", url)
	return &service{app, url, serve(listener, mux, log)}, nil
}

// mountTables serves each parent's children, in the form that the style stores them.
func mountTables(mux *http.ServeMux, app *streams.App, style string) (err error) {
	var table query.Served
	if style == "collect" {
		table, err = query.Open[string, []Child](app, "children-of", query.Config{})
	} else {
		table, err = query.Open[string, map[string]Child](app, "child-maps", query.Config{})
	}
	if err != nil {
		return err
	}
	route, err := query.Handler(table)
	if err == nil {
		mux.Handle("/tables/", route)
	}
	return err
}

func serve(listener net.Listener, handler http.Handler, log *slog.Logger) (closeServer func()) {
	server := monitor.NewServer(handler)
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return func() {
		_ = server.Close()
		<-ended
	}
}
