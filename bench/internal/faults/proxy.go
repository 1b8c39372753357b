package faults

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// greeting tells the instance's dialer that its connection stands.
const greeting = 1

// A proxy is one process's only way to the brokers.
type proxy struct {
	routes map[string]string // from a broker's address to the one that stands for it

	// eager makes it greet a connection before it has reached the broker, as a
	// load balancer accepts one. A dead broker then hangs up and does not refuse,
	// which takes a client down another path.
	eager bool

	open       context.Context
	shut       context.CancelFunc
	serving    sync.WaitGroup
	breakpoint atomic.Pointer[breakpoint]

	mu                sync.Mutex
	links             map[*link]bool
	refusing          bool
	heartbeatsDropped chan struct{} // if not nil, the group's requests wait for it to close
	member            string        // the instance id under which the process has joined
}

// A link is one connection through a proxy.
type link struct {
	instance, broker net.Conn
	abandoned        chan struct{}

	mu      sync.Mutex
	pending map[int32]kmsg.Request // by correlation id
}

func startProxy(brokers []string, eager bool) (*proxy, error) {
	p := &proxy{routes: map[string]string{}, eager: eager, links: map[*link]bool{}}
	p.open, p.shut = context.WithCancel(context.Background())
	for _, broker := range brokers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			p.close()
			return nil, err
		}
		context.AfterFunc(p.open, func() { _ = listener.Close() })
		p.routes[broker] = listener.Addr().String()
		p.serving.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				p.serving.Go(func() { p.serve(conn, broker) })
			}
		})
	}
	return p, nil
}

func (p *proxy) close() {
	p.shut()
	p.cut()
	p.serving.Wait()
}

func (p *proxy) serve(instance net.Conn, address string) {
	defer instance.Close()
	broker, err := new(net.Dialer).DialContext(p.open, "tcp", address)
	if err == nil || p.eager {
		_, _ = instance.Write([]byte{greeting}) // a failure shows in the next read
	}
	if err != nil {
		return
	}
	defer broker.Close()
	l := &link{instance: instance, broker: broker, abandoned: make(chan struct{}), pending: map[int32]kmsg.Request{}}
	if !p.admit(l) {
		return
	}
	defer p.forget(l)
	p.serving.Go(func() {
		p.carryReplies(l)
		l.close()
	})
	p.carryRequests(l)
	close(l.abandoned)
}

func (p *proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.refusing {
		p.links[l] = true
	}
	return !p.refusing
}

func (p *proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (l *link) close() {
	_ = l.instance.Close()
	_ = l.broker.Close()
}

func (p *proxy) carryRequests(l *link) {
	for {
		frame, err := readFrame(l.instance)
		if err != nil {
			return
		}
		correlation, request := parseRequest(frame)
		if member := memberOf(request); member != nil && !p.forwardsHeartbeat(*member) {
			return
		}
		if at, id := sentPoint(request); at != anyTime {
			l.mu.Lock()
			l.pending[correlation] = request
			l.mu.Unlock()
			if !p.passes(l, at, id) {
				return
			}
		}
		if _, err := l.broker.Write(frame); err != nil {
			return
		}
	}
}

func (p *proxy) carryReplies(l *link) {
	for {
		frame, err := readFrame(l.broker)
		if err != nil {
			return
		}
		l.mu.Lock()
		request := l.pending[correlationOf(frame)]
		delete(l.pending, correlationOf(frame))
		l.mu.Unlock()
		if _, id := sentPoint(request); !p.passes(l, answeredPoint(request, frame), id) {
			return
		}
		if _, err := l.instance.Write(frame); err != nil {
			return
		}
	}
}

// passes waits for the decision on a message that hits the breakpoint.
func (p *proxy) passes(l *link, at commitPoint, transactionalID string) bool {
	t := p.breakpoint.Load()
	if t == nil || t.at != at || t.hit.Swap(true) {
		return true
	}
	c := &pausedMessage{proxy: p, transactionalID: transactionalID, abandoned: l.abandoned, forward: make(chan bool, 1)}
	t.paused <- c
	select {
	case forward := <-c.forward:
		return forward
	case <-p.open.Done():
		return false
	}
}

// forwardsHeartbeat swallows a request to the group coordinator while heartbeats are dropped.
func (p *proxy) forwardsHeartbeat(member string) bool {
	p.mu.Lock()
	heartbeatsDropped := p.heartbeatsDropped
	p.member = member
	p.mu.Unlock()
	if heartbeatsDropped != nil {
		select {
		case <-heartbeatsDropped:
		case <-p.open.Done():
		}
	}
	return heartbeatsDropped == nil
}

// identity is empty until the process has tried to join its group.
func (p *proxy) identity() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.member
}

// dropHeartbeats cuts the process off from its group and from nothing else, so that it
// goes on working without knowing that it has been expelled.
func (p *proxy) dropHeartbeats() (reconnect func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeatsDropped = make(chan struct{})
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		close(p.heartbeatsDropped)
		p.heartbeatsDropped = nil
	}
}

// cut closes every connection and refuses new ones until reconnect. It returns how
// many there were.
func (p *proxy) cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = true
	for l := range p.links {
		l.close()
	}
	return len(p.links)
}

func (p *proxy) reconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
}

// drain waits, for a time at most, until the connections of a process that has
// ended have passed on what it sent.
func (p *proxy) drain(limit time.Duration) {
	p.mu.Lock()
	links := slices.Collect(maps.Keys(p.links))
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(p.open, limit)
	defer cancel()
	for _, l := range links {
		select {
		case <-l.abandoned:
		case <-ctx.Done():
		}
	}
}
