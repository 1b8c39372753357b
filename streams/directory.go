package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/protocol/assign"
)

// A directory says which instance has which tasks. It is read from the group's
// coordinator, which has every member's application and orders. Were the leader to
// send it to each member, a large group would outgrow the one record that Kafka
// keeps it in, and could no longer rebalance.
//
// It may lag, so it only says whom to ask. Each instance answers for itself.
type directory struct {
	entries atomic.Pointer[[]InstanceStatus] // which never change

	mu     sync.Mutex
	cancel context.CancelFunc // ends the reading under way
}

// instances returns the app's group as of the last rebalance, ordered by ID, or nil
// while this instance is in none. Any goroutine may call it, and it never waits.
func (a *App) instances() []InstanceStatus {
	all := slices.Clone(a.directory.list())
	for i := range all {
		all[i].Active, all[i].Standby = slices.Clone(all[i].Active), slices.Clone(all[i].Standby)
	}
	return all
}

func (d *directory) list() []InstanceStatus {
	if entries := d.entries.Load(); entries != nil {
		return *entries
	}
	return nil
}

// supersede keeps the reading under way from taking effect. If the instance has left
// its group, what was read before goes too.
func (d *directory) supersede(next context.CancelFunc) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cancel != nil {
		d.cancel()
	}
	d.cancel = next
	if next == nil {
		d.entries.Store(nil)
	}
}

func (d *directory) forget() { d.supersede(nil) }

// readDirectory renews the directory in the background, after a rebalance.
func (in *instance) readDirectory() {
	ctx, cancel := context.WithCancel(in.alive)
	d := &in.directory
	d.supersede(cancel)
	in.background.Go(func() {
		defer cancel()
		var entries []InstanceStatus
		err := retry.Do(ctx, in.log, "the list of instances", func(ctx context.Context) (err error) {
			entries, err = in.describeGroup(ctx)
			return err
		})
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case err != nil:
			in.log.Warn("cannot list the instances, so no query will be forwarded", "cause", err)
			d.entries.Store(nil)
		default:
			d.entries.Store(&entries)
		}
	})
}

func (in *instance) describeGroup(ctx context.Context) ([]InstanceStatus, error) {
	// A rebalance does not cancel the request, which would cost others the connection.
	asking, cancel := context.WithTimeout(in.alive, 5*time.Second)
	defer cancel()
	group, err := fetchGroup(asking, in.client, in.config.AppID)
	if err != nil {
		return nil, err
	}
	if group.State != "Stable" {
		<-ctx.Done() // the next round has begun, and its end starts another reading
		return nil, ctx.Err()
	}
	var entries []InstanceStatus
	for _, member := range group.Members {
		entries = append(entries, entryOf(&member))
	}
	slices.SortFunc(entries, func(a, b InstanceStatus) int { return cmp.Compare(a.ID, b.ID) })
	return entries, nil
}

func fetchGroup(ctx context.Context, client *kgo.Client, appID string) (*kmsg.DescribeGroupsResponseGroup, error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{appID}
	response, err := request.RequestWith(ctx, client)
	if err == nil && len(response.Groups) != 1 {
		err = errors.New("the broker did not answer for it")
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
	if err != nil {
		return nil, classify(fmt.Errorf("cannot describe group %q: %w", appID, err))
	}
	return &response.Groups[0], nil
}

// entryOf lists a member whose format is too new with no address and no tasks.
func entryOf(member *kmsg.DescribeGroupsResponseGroupMember) InstanceStatus {
	entry := InstanceStatus{ID: *cmp.Or(member.InstanceID, &member.MemberID), Active: []TaskName{}, Standby: []TaskName{}}
	a, applied := applicationIn(member.ProtocolMetadata)
	o, told := ordersIn(member.MemberAssignment)
	if !applied || !told {
		return entry
	}
	entry.Address = a.Address
	byName := func(a, b assign.Task) int {
		return cmp.Or(cmp.Compare(a.Sub, b.Sub), cmp.Compare(a.Partition, b.Partition))
	}
	stateful := func(task assign.Task) bool {
		return slices.ContainsFunc(a.Subs, func(sub assign.Sub) bool { return sub.Stateful && slices.Index(sub.Inputs, task.Sub) == 0 })
	}
	for _, task := range slices.SortedFunc(maps.Keys(o.Roles), byName) {
		if o.Roles[task] == assign.Active {
			entry.Active = append(entry.Active, TaskName(task))
		} else if stateful(task) {
			entry.Standby = append(entry.Standby, TaskName(task))
		}
	}
	return entry
}

// checkAddress does not repeat an address that may hold a password.
func checkAddress(address string) error {
	if address == "" {
		return nil
	}
	if strings.Contains(address, "@") {
		return errors.New("Config.Address holds an '@'; leave any user and password out, as all who may describe the group can read it")
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, "?#") {
		return fmt.Errorf("Config.Address is %q; give a base URL with no query, such as http://orders-0.orders:8080", address)
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && ip.IsUnspecified() {
		return fmt.Errorf("Config.Address is %q, which names no host; give one at which the other instances reach this one", address)
	}
	return nil
}
