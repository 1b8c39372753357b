package faults

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/bench/internal/process"
)

// An instance is one life of the program, in one of the slots. A slot has a
// state directory and a log.
type instance struct {
	*process.Process
	slot     int
	proxy    *proxy
	stopping atomic.Bool // the harness has asked for its end
}

func (in *instance) String() string { return "instance " + strconv.Itoa(in.slot) }

// A fleet is the instances that run now.
type fleet struct {
	schedule    schedule
	app         app
	program     string
	dir         string
	registryURL string
	fail        context.CancelCauseFunc // is called if an instance ends by itself

	slots    [maxInstances]*instance
	watchers sync.WaitGroup
}

func (f *fleet) stateDir(slot int) string { return filepath.Join(f.dir, "state-"+strconv.Itoa(slot)) }

// start runs an instance in an empty slot.
func (f *fleet) start(slot int) (*instance, error) {
	p, err := startProxy(f.app.cluster.Brokers, f.schedule.loadBalanced)
	if err != nil {
		return nil, err
	}
	argv := []string{
		f.program, "--registry", f.registryURL, "--prefix", f.app.prefix, "--app-id", f.app.id(),
		"--state-dir", f.stateDir(slot), "--standbys", strconv.Itoa(f.schedule.standbys),
	}
	if f.schedule.staticMembers {
		argv = append(argv, "--instance-id", "slot-"+strconv.Itoa(slot))
	}
	for broker, route := range p.routes {
		argv = append(argv, "--route", broker+"="+route)
	}
	in := &instance{slot: slot, proxy: p}
	if in.Process, err = process.Start(argv, filepath.Join(f.dir, fmt.Sprintf("instance-%d.log", slot))); err != nil {
		p.close()
		return nil, err
	}
	f.slots[slot] = in
	f.watchers.Go(func() {
		<-in.Exited()
		if !in.stopping.Load() {
			f.fail(in.Failure(in.String() + " ended by itself"))
		}
	})
	return in, nil
}

// kill lets a message that was on its way meet its fate only once its sender is dead.
func (f *fleet) kill(in *instance, paused *pausedMessage, delivered bool) error {
	in.stopping.Store(true)
	in.Kill()
	paused.decide(delivered)
	f.freeSlot(in)
	if in.State().Exited() {
		return in.Failure(in.String() + " ended by itself")
	}
	return nil
}

// terminate asks an instance to stop, which it must do cleanly.
func (f *fleet) terminate(ctx context.Context, in *instance, paused *pausedMessage) error {
	// Until then it may have no handler for the signal.
	err := await(ctx, in.String()+" has started", func(context.Context) (bool, error) { return in.proxy.identity() != "", nil })
	if err != nil {
		return err
	}
	in.stopping.Store(true)
	in.Terminate()
	paused.release()
	defer context.AfterFunc(ctx, in.Kill)()
	clean := in.Wait()
	f.freeSlot(in)
	if !clean {
		return in.Failure(in.String() + " did not stop cleanly on SIGTERM")
	}
	return nil
}

// freeSlot gives the proxy a moment to pass on what the process sent last. That
// must not come later: no real network delivers it after the successor's requests.
func (f *fleet) freeSlot(in *instance) {
	f.slots[in.slot] = nil
	in.proxy.drain(time.Second)
	in.proxy.close()
}

// close kills the instances that are left.
func (f *fleet) close() {
	for _, in := range f.running() {
		_ = f.kill(in, nil, false) // the failure that matters has been noted
	}
	f.watchers.Wait()
}

func (f *fleet) running() []*instance {
	return slices.DeleteFunc(slices.Clone(f.slots[:]), func(in *instance) bool { return in == nil })
}
