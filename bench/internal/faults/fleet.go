package faults

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/bench/internal/process"
)

// An instance is one life of the program, in one of the slots. A slot has a
// state directory and a log.
type instance struct {
	*process.Process
	slot   int
	proxy  *proxy
	doomed atomic.Bool // the harness has asked for its end
}

func (in *instance) String() string { return "instance " + strconv.Itoa(in.slot) }

func (t *trial) stateDir(slot int) string { return filepath.Join(t.dir, "state-"+strconv.Itoa(slot)) }

// start runs an instance in an empty slot.
func (t *trial) start(slot int) (*instance, error) {
	p, err := startProxy(t.cluster.Brokers, t.balanced)
	if err != nil {
		return nil, err
	}
	argv := []string{
		t.program, "--registry", t.registry.door.URL, "--prefix", t.prefix, "--app-id", t.appID(),
		"--state-dir", t.stateDir(slot), "--standbys", strconv.Itoa(t.standbys),
	}
	if t.named {
		argv = append(argv, "--instance-id", "slot-"+strconv.Itoa(slot))
	}
	for broker, route := range p.routes {
		argv = append(argv, "--route", broker+"="+route)
	}
	in := &instance{slot: slot, proxy: p}
	if in.Process, err = process.Start(argv, filepath.Join(t.dir, fmt.Sprintf("instance-%d.log", slot))); err != nil {
		p.close()
		return nil, err
	}
	t.slots[slot] = in
	t.background.Go(func() {
		<-in.Exited()
		if !in.doomed.Load() {
			t.fail(in.Failure(in.String() + " ended by itself"))
		}
	})
	return in, nil
}

// kill lets a message that was on its way meet its fate only once its sender is dead.
func (t *trial) kill(in *instance, held *catch, delivered bool) error {
	in.doomed.Store(true)
	in.Kill()
	held.decide(delivered)
	t.vacate(in)
	if in.State().Exited() {
		return in.Failure(in.String() + " ended by itself")
	}
	return nil
}

// terminate asks an instance to stop, which it must do cleanly.
func (t *trial) terminate(ctx context.Context, in *instance, held *catch) error {
	// Until then it may have no handler for the signal.
	err := await(ctx, in.String()+" has started", func(context.Context) (bool, error) { return in.proxy.identity() != "", nil })
	if err != nil {
		return err
	}
	in.doomed.Store(true)
	in.Terminate()
	held.release()
	defer context.AfterFunc(ctx, in.Kill)()
	clean := in.Wait()
	t.vacate(in)
	if !clean {
		return in.Failure(in.String() + " did not stop cleanly on SIGTERM")
	}
	return nil
}

// vacate gives the proxy a moment to pass on what the process sent last. That
// must not come later: no real network delivers it after the successor's requests.
func (t *trial) vacate(in *instance) {
	t.slots[in.slot] = nil
	in.proxy.drain(time.Second)
	in.proxy.close()
}

func (t *trial) running() []*instance {
	return slices.DeleteFunc(slices.Clone(t.slots[:]), func(in *instance) bool { return in == nil })
}

// aim returns the instance that a fault strikes and, unless the fault is for any
// time, holds its commit at the fault's moment. The chosen instance may have no
// task to commit for, so after a while any will do.
func (t *trial) aim(ctx context.Context, f fault) (*instance, *catch, error) {
	running := t.running()
	chosen := running[f.choice%len(running)]
	if f.at == anyTime {
		return chosen, nil, nil
	}
	trap := newTrap(f.at)
	chosen.proxy.set(trap)
	widen, giveUp := time.After(time.Second), time.After(patience)
	for {
		select {
		case held := <-trap.caught:
			return running[slices.IndexFunc(running, func(in *instance) bool { return in.proxy == held.proxy })], held, nil
		case <-widen:
			for _, in := range running {
				in.proxy.set(trap)
			}
		case <-giveUp:
			trap.disarm()
			return nil, nil, errors.New("no instance has come to a commit in " + patience.String())
		case <-ctx.Done():
			trap.disarm()
			return nil, nil, context.Cause(ctx)
		}
	}
}
