package simulation

import (
	"errors"
	"log/slog"

	"github.com/weirstreams/weir/internal/statehook"
	"github.com/weirstreams/weir/state"
)

// A host outlasts the instances that run on it. Its name is their identity.
type host struct {
	name     string
	disk     *disk     // nil until it is first used, and after a wipe
	instance *instance // nil while it is down
}

type disk struct {
	*state.DB
	statehook.Manual
}

func (h *host) openDisk() error {
	if h.disk != nil {
		return nil
	}
	db, err := state.Open(state.Options{Memory: 8 << 20, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		h.disk = &disk{db, statehook.TakeOver(db)}
	}
	return err
}

func (h *host) discardDisk() error {
	disk := h.disk
	if disk == nil {
		return nil
	}
	h.disk = nil
	disk.Crash()
	return disk.Close()
}

// causeFaults strikes at any time. Every fault heals in the end, so a world that
// has come to rest must have done all its work.
func (w *world) causeFaults() {
	for ; w.stormy; w.pause() {
		in := w.hosts[w.random.IntN(len(w.hosts))].instance
		switch kind := w.random.IntN(12); {
		case kind < 2:
			w.clean()
		case kind >= 10:
			if w.group.mayTimeOut() {
				w.note("the rebalance times out")
				w.endRound()
			}
		case in == nil || in.frozen:
		case kind == 2:
			w.crash(in)
		case kind == 3:
			w.freeze(in)
		case kind == 4:
			w.note("%s is told to stop", in.name)
			in.tell(in.machine.Close)
		case kind == 5:
			w.expel(in.name)
		case kind == 6:
			in.consumer.workers, in.consumer.restless = 1<<w.random.IntN(4), true
			w.note("%s now has %d workers", in.name, in.consumer.workers)
		case kind == 7:
			w.must(in.disk.Maintain(false))
		default:
			w.note("%s saves its stores", in.name)
			w.must(in.disk.Maintain(true))
		}
	}
}

func (w *world) unlucky() bool { return w.stormy && w.chance(w.mishaps) }

// reach marks a step of a commit, where faults gather.
func (in *instance) reach(step string) {
	if in.unlucky() {
		switch in.random.IntN(3) {
		case 0:
			in.count("crash before " + step)
			in.crash(in)
		case 1:
			in.count("freeze before " + step)
			in.freeze(in)
		default:
			in.timeOut(in.name)
		}
	}
	in.pause()
}

var errNoReply = errors.New("no reply came")

// request sends a request of a commit. With no reply, it may have taken effect,
// or may yet.
func (in *instance) request(step string, serve func() error) error {
	in.reach(step)
	if !in.stormy || !in.chance(2*in.mishaps) {
		return serve()
	}
	if in.chance(2) {
		in.count("lost reply to " + step)
		in.note("which was: %v", serve())
	} else {
		in.count("late request for " + step)
		in.spawn(nil, "network", in.speed(), func() { in.note("delivers %s of %s: %v", step, in.name, serve()) })
	}
	return errNoReply
}

func (w *world) crash(in *instance) {
	w.note("%s crashes", in.name)
	in.halt()
	if w.chance(4) {
		w.count("wiped disk")
		w.must(in.discardDisk())
	}
	w.outage(in.name, func() { w.start(in.host) })
}

func (w *world) freeze(in *instance) {
	w.note("%s freezes", in.name)
	in.frozen = true
	w.outage(in.name, func() {
		w.note("%s thaws", in.name)
		in.frozen = false
	})
}

// outage lets an instance's session and transaction time out, or not, and ends.
func (w *world) outage(name string, end func()) {
	w.spawn(nil, "outage", 4*slow, func() {
		timeouts := []func(string){w.expel, w.timeOut}
		w.random.Shuffle(2, func(i, j int) { timeouts[i], timeouts[j] = timeouts[j], timeouts[i] })
		for _, timeout := range timeouts {
			if !w.chance(3) {
				timeout(name)
				w.pause()
			}
		}
		w.current.speed = slow
		w.pause()
		end()
	})
}

func (w *world) expel(name string) {
	w.note("the session of %s times out", name)
	w.group.expel(name)
}

func (w *world) timeOut(name string) { w.abortOpen(name, "transaction timed out") }

func (w *world) abortOpen(name, event string) {
	if w.broker.running[name] != nil {
		w.count(event)
		w.broker.fence(name)
	}
}

// clean compacts the internal topics, the repartition topics too, as if someone
// had switched that on. A tombstone lasts only until the stores that are following
// its changelog have read it, so any other disk may miss it.
func (w *world) clean() {
	w.count("compaction")
	for _, p := range w.internal {
		slowest := p.end
		for _, h := range w.hosts {
			if h.instance != nil {
				slowest = min(slowest, h.instance.following(p))
			}
		}
		p.compact(slowest)
	}
}
