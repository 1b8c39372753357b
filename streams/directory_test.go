package streams_test

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

func (f *fixture) plan(define func(*topology.Builder)) *topology.Topology {
	b := topology.New()
	define(b)
	plan, err := b.Build()
	f.check(err)
	return plan
}

func TestKafkaEveryInstanceKnowsWhoHasWhichTasks(t *testing.T) {
	f := setup(t, 2)
	f.config.Standbys = 1
	start := func(name, address string) (*streams.App, *run) {
		config := f.config
		config.InstanceID, config.Address, config.StateDir = name, address, t.TempDir()
		app, err := streams.New(f.plan(f.byKey), config)
		f.check(err)
		if got := app.Status().Instances; got != nil {
			t.Errorf("before Run the group is %v", got)
		}
		ctx, cancel := context.WithCancel(t.Context())
		r := &run{f: f, cancel: cancel, done: make(chan struct{})}
		go func() {
			defer close(r.done)
			r.err = app.Run(ctx)
		}()
		t.Cleanup(func() { <-r.done })
		return app, r
	}
	tasks := func(partitions ...int32) []streams.TaskName {
		names := []streams.TaskName{}
		for _, partition := range partitions {
			names = append(names, streams.TaskName{Sub: f.Prefix + "in", Partition: partition})
		}
		return names
	}
	a, first := start("a", "http://a.test:8080")
	b, second := start("b", "")
	first.until("both list the same shares", func() bool {
		got := a.Status().Instances
		if len(got) != 2 || len(got[0].Active) != 1 {
			return false
		}
		own := got[0].Active[0].Partition
		want := []streams.InstanceStatus{
			{ID: "a", Address: "http://a.test:8080", Active: tasks(own), Standby: tasks(1 - own)},
			{ID: "b", Active: tasks(1 - own), Standby: tasks(own)},
		}
		return reflect.DeepEqual(got, want) && reflect.DeepEqual(b.Status().Instances, want)
	})

	first.stop()
	if got := a.Status().Instances; got != nil {
		t.Errorf("after Run the group is %v", got)
	}
	second.until("the other has all", func() bool {
		return reflect.DeepEqual(b.Status().Instances, []streams.InstanceStatus{{ID: "b", Active: tasks(0, 1), Standby: tasks()}})
	})
}

func TestAnAddressThatNobodyCouldUseIsRefused(t *testing.T) {
	f := setup(t, 1)
	for address, words := range map[string]string{
		"orders-0:8080":             "give a base URL",
		"ftp://orders-0":            "give a base URL",
		"http://:8080":              "give a base URL",
		"http://orders-0/?a=b":      "give a base URL",
		"http://0.0.0.0:8080":       "names no host",
		"http://me:secret@orders-0": "leave any user and password out",
	} {
		f.config.Address = address
		_, err := streams.New(f.plan(f.byKey), f.config)
		wantError(t, err, "Config.Address", words)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}
