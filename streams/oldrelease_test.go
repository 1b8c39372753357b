package streams_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// shortSession is the least that a broker allows by default.
const shortSession = 6 * time.Second

// countingByHour is counting, with a branch that goes by event time.
func (f *fixture) countingByHour(b *topology.Builder) {
	f.counting(b)
	byKey := kstream.GroupByKey(kstream.From(b, f.topic("timed")), "by-key")
	kstream.Count(kstream.WindowBy(byKey, topology.Tumbling(time.Hour), topology.Grace(0)), "windows")
}

// setupOldApp leaves an app that has counted one record, and has never needed watermarks.
func setupOldApp(t *testing.T) *fixture {
	f := setup(t, 1)
	f.CreateTopic(t, "timed", 1)
	f.config.ClientOptions = []kgo.Opt{kgo.SessionTimeout(shortSession)}
	app := f.start(f.counting)
	app.counts(1)
	app.stop()
	f.AwaitEmptyGroup(t, f.config.AppID)
	return f
}

// An oldBalancer says what release 6c71fac says when it joins, and takes no tasks.
type oldBalancer struct{ kgo.GroupBalancer }

func (oldBalancer) ProtocolName() string { return "weir" }

func (oldBalancer) JoinGroupMetadata([]string, map[string][]int32, int32) []byte {
	m := kmsg.ConsumerMemberMetadata{Version: 3, UserData: []byte(`{"format":1,"round":1,"workers":1}`)}
	return m.AppendTo(nil)
}

// joinAsOld adds a member of that release. Like a named instance, it stays in the group when it is closed.
func (f *fixture) joinAsOld(id string, session time.Duration) *kgo.Client {
	f.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.ConsumerGroup(f.config.AppID), kgo.InstanceID(id),
		kgo.Balancers(oldBalancer{kgo.CooperativeStickyBalancer()}), kgo.ConsumeTopics(f.Prefix+"in"), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(session), kgo.HeartbeatInterval(100*time.Millisecond), kgo.DisableClientMetrics())
	f.check(err)
	f.t.Cleanup(client.Close)
	kafkatest.Eventually(f.t, id+" has joined", func() bool {
		_, generation := client.GroupMetadata()
		return generation > 0 && f.groupState() == "Stable"
	})
	return client
}

func (f *fixture) groupState() string {
	groups, err := f.Admin.DescribeGroups(f.t.Context(), f.config.AppID)
	f.check(err)
	return groups[f.config.AppID].State
}

func (f *fixture) wantNoWaitForOldInstances() {
	f.t.Helper()
	if strings.Contains(f.log.String(), "older release") {
		f.t.Error("an instance waited for an older release")
	}
}

func TestKafkaAnAppThatGoesByTimeStartsOnlyOnceTheOldInstancesHaveStopped(t *testing.T) {
	f := setupOldApp(t)
	a, b := f.joinAsOld("old-a", shortSession), f.joinAsOld("old-b", shortSession)
	before := f.snapshot()
	err := f.start(f.countingByHour).fails(`["old-a" "old-b"]`, "Stop them all, and then start the new release")
	if !errors.Is(err, streams.ErrIncompatible) {
		t.Errorf("%v is not ErrIncompatible", err)
	}
	f.wantSnapshot(before)

	a.Close()
	b.Close()
	f.log.mu.Lock()
	f.log.text.Reset()
	f.log.mu.Unlock()
	f.config.InstanceID = "old-a"
	app := f.start(f.countingByHour)
	app.logs("old-b")
	app.counts(2)
}

func TestKafkaAnInstanceDoesNotWaitForItsOwnOldSelf(t *testing.T) {
	f := setupOldApp(t)
	f.joinAsOld("only", time.Minute).Close()
	f.config.InstanceID = "only"
	f.start(f.countingByHour).counts(2)
	f.wantNoWaitForOldInstances()
}

func TestKafkaAnAppThatDoesNotGoByTimeRunsBesideOldInstances(t *testing.T) {
	f := setupOldApp(t)
	f.joinAsOld("old", shortSession)
	app := f.start(f.counting)
	app.until("both are in the group", func() bool { return len(app.Status().Instances) == 2 })
	f.wantNoWaitForOldInstances()
}

func TestKafkaInstancesWithWatermarksRestartTogetherWithoutWaiting(t *testing.T) {
	f := setup(t, 2)
	f.CreateTopic(t, "timed", 2)
	f.config.ClientOptions = []kgo.Opt{kgo.SessionTimeout(5 * time.Minute)}
	dirs := map[string]string{"a": t.TempDir(), "b": t.TempDir()}
	start := func(id string) *run {
		f.config.InstanceID, f.config.StateDir = id, dirs[id]
		return f.start(f.countingByHour)
	}
	a := start("a")
	a.counts(1)
	b := start("b")
	b.until("both have tasks", func() bool { return f.busyMembers() == 2 })
	a.stop()
	b.stop()

	start("a").until("the group waits for b", func() bool { return f.groupState() == "PreparingRebalance" })
	start("b").counts(2)
	f.wantNoWaitForOldInstances()
}

func TestKafkaAnOldInstanceIsNotMissedDuringARebalance(t *testing.T) {
	f := setupOldApp(t)
	running := f.joinAsOld("running", time.Minute)
	f.joinAsOld("stopped", shortSession).Close()
	running.ForceRebalance()
	kafkatest.Eventually(t, "the group waits for the stopped one", func() bool { return f.groupState() == "PreparingRebalance" })
	_ = f.start(f.countingByHour).fails(`"running"`, "Stop them all")
}

func TestAGroupThatMayNotBeDescribedStopsTheStartWithTheACLToAdd(t *testing.T) {
	f, broker := setupOdd(t)
	f.CreateTopic(t, "timed", 1)
	app := f.start(f.counting)
	app.counts(1)
	app.stop()
	broker.ControlKey(kmsg.DescribeGroups.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response, _ := request.ResponseKind().(*kmsg.DescribeGroupsResponse)
		response.Groups = []kmsg.DescribeGroupsResponseGroup{{Group: f.config.AppID, ErrorCode: kerr.GroupAuthorizationFailed.Code}}
		return response, nil, true
	})
	_ = f.start(f.countingByHour).fails("kafka-acls.sh", "--group "+f.config.AppID)
}

func TestKafkaKeysAreReroutedOnlyOnceTheOldInstancesHaveStopped(t *testing.T) {
	f := setup(t, 1)
	f.config.ClientOptions = []kgo.Opt{kgo.SessionTimeout(shortSession)}
	f.send("in", numbered(10, "x")...)
	app := f.start(f.countingRows)
	app.reaches("out", map[string]string{"x": "10"})
	app.stop()
	f.AwaitEmptyGroup(t, f.config.AppID)

	old := f.joinAsOld("old", shortSession)
	f.grow("in", 1)
	f.send("in", numbered(10, "y")...)
	manifests := f.manifests()
	app = f.start(f.countingRows)
	app.logs(waitsForRelease)
	if f.manifests() != manifests {
		t.Error("the manifest was changed beside an old instance")
	}
	old.Close()
	app.settles("out", map[string]string{"y": "10"})
}
