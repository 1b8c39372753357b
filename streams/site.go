package streams

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/runtime/site"
)

type door = site.Door

// vouchTimeout bounds the heartbeat that queries wait for.
const vouchTimeout = 2 * time.Second

// A voucher is the answer to one such heartbeat.
type voucher struct {
	tenure int
	err    error
}

// openSite lets queries read what is put on the shelf, until the function that it
// returns is called.
func (in *instance) openSite() (closeSite func()) {
	in.vouchers, in.shelf = make(chan chan voucher), site.NewShelf(in.vouch)
	s := &site.Site{
		Shelf: in.shelf, Self: site.Peer{ID: in.id, Address: in.config.Address},
		Partitions: in.topics.Partitions, KeyHeaders: &in.keyHeaders, Changelogs: map[string]string{},
	}
	subs := map[string]string{}
	for _, sub := range in.plan.Subs {
		for _, store := range sub.Stores {
			subs[store.Name], s.Changelogs[store.Name] = sub.Name(), in.changelogID(store)
		}
	}
	s.Holders = func(store string, partition int32) (*site.Peer, []site.Peer) {
		return holders(in.directory.list(), TaskName{subs[store], partition})
	}
	running := &site.Behind(in.App).Running
	running.Store(s)
	return func() {
		running.Store(nil)
		s.Close()
	}
}

func holders(group []InstanceStatus, task TaskName) (owner *site.Peer, standbys []site.Peer) {
	for _, member := range group {
		if peer := (site.Peer{ID: member.ID, Address: member.Address}); slices.Contains(member.Active, task) {
			owner = &peer
		} else if slices.Contains(member.Standby, task) {
			standbys = append(standbys, peer)
		}
	}
	return owner, standbys
}

// shelve lets queries read a task's stores, which have caught up, until the function
// that it returns is called.
func (t *activeTask) shelve() (withdraw func()) {
	for name, store := range t.stores {
		t.in.shelf.Put(site.Slot{Store: name, Partition: t.partition}, site.Copy{Store: store, Role: site.Owned, Tenure: t.tenure})
	}
	return func() {
		for name := range t.stores {
			t.in.shelf.Take(site.Slot{Store: name, Partition: t.partition})
		}
	}
}

// shelve lets queries read a standby's stores, until the function that it returns is
// called. A fetch may end within a transaction, so they may do so only while a store
// stands at the end of its changelog.
func (r *restoration) shelve() (withdraw func()) {
	for _, t := range r.tails {
		t.shelf = r.in.shelf
		t.setReadable(t.from >= t.end)
	}
	return func() {
		for _, t := range r.tails {
			t.setReadable(false)
		}
	}
}

func (t *tail) setReadable(readable bool) {
	switch at := (site.Slot{Store: t.name, Partition: t.partition}); {
	case t.shelf == nil:
	case readable:
		t.shelf.Put(at, site.Copy{Store: t.store, Role: site.Standby})
	default:
		t.shelf.Take(at)
	}
}

func (in *instance) vouch(ctx context.Context) (tenure int, err error) {
	reply := make(chan voucher, 1)
	select {
	case in.vouchers <- reply:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case v := <-reply:
		return v.tenure, v.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// vouchForQueries answers all who wait with one heartbeat, sent after they have asked.
func (g *group) vouchForQueries() {
	for {
		var waiting []chan voucher
		select {
		case reply := <-g.in.vouchers:
			waiting = append(waiting, reply)
		case <-g.in.alive.Done():
			return
		}
		for more := true; more; {
			select {
			case reply := <-g.in.vouchers:
				waiting = append(waiting, reply)
			default:
				more = false
			}
		}
		v := g.heartbeat()
		for _, reply := range waiting {
			reply <- v
		}
	}
}

// heartbeat counts a rebalance that has only begun as a success: the broker checks the
// member and its generation first, and no task moves until that generation ends.
func (g *group) heartbeat() voucher {
	ctx, cancel := context.WithTimeout(g.in.alive, vouchTimeout)
	defer cancel()
	now := g.observe()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID, request.MemberID, request.Generation = g.in.config.AppID, &g.in.id, now.member, now.generation
	response, err := request.RequestWith(ctx, g.in.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if errors.Is(err, kerr.RebalanceInProgress) {
		err = nil
	}
	return voucher{now.tenure, err}
}
