//go:build integration

package postgres_test

import (
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// A commitDropper swallows the first offset commit that is sent through any of its kind.
type commitDropper struct {
	net.Conn
	dropped *atomic.Bool
}

func (c commitDropper) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.OffsetCommit && !c.dropped.Swap(true) {
		return len(request), nil
	}
	return c.Conn.Write(request)
}

func TestKafkaSinkOfAQuietTopicShowsNoLag(t *testing.T) {
	t.Parallel()
	a := newSinkAudit(t, dbtest.NewPostgres(t), 1)
	var dropped atomic.Bool
	a.config.ClientOptions = append(a.config.ClientOptions, kafkatest.WrapConns(func(conn net.Conn) net.Conn {
		return commitDropper{conn, &dropped}
	}))
	a.publish(0, 1, 1)
	a.start().until("the group has its offset after a lost commit", a.caughtUp).stop()
	if !dropped.Load() {
		t.Error("no commit was lost")
	}

	var behind kadm.Offsets // as a kill between the table's commit and the group's leaves it
	behind.AddOffset(a.options.Topic, 0, 0, -1)
	a.kafka.AwaitEmptyGroup(t, a.config.AppID)
	a.check(a.kafka.Admin.CommitAllOffsets(t.Context(), a.config.AppID, behind))
	a.start().until("the group has its offset after a restart", a.caughtUp)
	if writes := a.count("writes"); writes != 1 {
		t.Errorf("one record took %d writes", writes)
	}
}
