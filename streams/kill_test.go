package streams_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

// The app that is killed is this test again, with a victim in its environment.
const victimVariable = "WEIR_TEST_VICTIM"

type victim struct {
	Prefix, AppID, StateDir string
	Brokers                 []string
}

const (
	killKeys, killNames = 20, 7
	killWindow          = 100 // ms, and so records
)

func nameOf(_, v string) (string, bool) {
	n, err := strconv.Atoi(v)
	return fmt.Sprint("n", n%killNames), err == nil
}

// mortal reads records whose values are their times, and differ.
func (f *fixture) mortal(b *topology.Builder) {
	text := serde.String()
	in := kstream.From(b, topology.NewTopic(f.Prefix+"in", text, text, topology.TimeFrom(func(r topology.Record[string, string]) (time.Time, error) {
		ms, err := strconv.ParseInt(r.Value, 10, 64)
		return time.UnixMilli(ms), err
	})))
	joined := func(_, v, name string) (string, error) { return v + name, nil }

	windows := kstream.WindowBy(kstream.GroupByKey(in, "by-key"), topology.Tumbling(killWindow*time.Millisecond), topology.Grace(0), kstream.FinalResults())
	kstream.To(kstream.Map(ktable.ToStream(kstream.Count(windows, "counts")), func(w topology.Windowed[string], n int64) (string, string, error) {
		return fmt.Sprint(w.Key, "@", w.Start.UnixMilli()), fmt.Sprint(n), nil
	}), f.topic("windows"))

	ktable.To(ktable.ForeignKeyJoin(kstream.ToTable(in, "latest"), ktable.From(b, f.topic("names")), "named", nameOf, joined), f.topic("foreign"))

	byValue := kstream.Rekey(in, text, func(_, v string) (string, bool) { return v, true })
	kstream.To(kstream.JoinGlobal(byValue, ktable.Global(b, f.topic("everywhere")), nameOf, joined), f.topic("global"))

	later, soon := processor.NewTimer("later", processor.StreamTime, text), processor.NewTimer("soon", processor.WallClock, text)
	fire := func(kind string) func(*processor.Context[string, string], string, time.Time) error {
		return func(c *processor.Context[string, string], id string, _ time.Time) error {
			c.Forward(kind+id, "fired")
			return nil
		}
	}
	kstream.To(processor.Process(in, "timers", func(c *processor.Context[string, string], r topology.Record[string, string]) error {
		later.Set(c, r.Value, r.Time.Add(3*killWindow*time.Millisecond))
		soon.Set(c, r.Value, c.WallTime().Add(200*time.Millisecond))
		return nil
	}, processor.OnTimer(later, fire("later")), processor.OnTimer(soon, fire("soon"))), f.topic("timers"))
}

func TestKafkaWindowsForeignKeysGlobalTablesAndTimersSurviveKill9(t *testing.T) {
	if text := os.Getenv(victimVariable); text != "" {
		runVictim(t, text)
		return
	}
	f := setup(t, 3)
	for _, topic := range []string{"names", "everywhere"} {
		f.CreateTopic(t, topic, 2, "cleanup.policy=compact")
		for n := range killNames {
			f.send(topic, fmt.Sprint("n", n, "=first"))
		}
	}
	want := map[string]map[string]string{"windows": {}, "foreign": {}, "global": {}, "timers": {}}
	now, name := 0, "first"
	feed := func(records int, closing bool) {
		var batch []string
		for range records {
			key, value := fmt.Sprint("k", now%killKeys), strconv.Itoa(now)
			batch = append(batch, key+"="+value)
			want["foreign"][key], want["global"][value], want["timers"]["soon"+value] = value+name, value+"first", "fired"
			if !closing {
				want["windows"][fmt.Sprint(key, "@", now-now%killWindow)], want["timers"]["later"+value] = fmt.Sprint(killWindow/killKeys), "fired"
			}
			now++
		}
		f.send("in", batch...)
	}

	for round := range 4 {
		if round == 2 {
			f.config.StateDir = t.TempDir()
		}
		child := f.startVictim()
		feed(1050, false) // so that windows are open, and timers set, at every kill
		committed := now
		kafkatest.Eventually(t, "the app has committed", func() bool { return f.exists("global") && len(f.read("global")) >= committed })
		name = fmt.Sprint("round", round)
		for n := range killNames {
			f.send("names", fmt.Sprint("n", n, "=", name))
		}
		feed(2000, false)
		time.Sleep(time.Duration(round) * 10 * time.Millisecond) // which only varies the point of death
		f.check(child.Process.Kill())
		if err := child.Wait(); child.ProcessState.ExitCode() != -1 {
			t.Fatalf("the app had ended by itself: %v", err)
		}
	}

	now += 10 * killWindow
	feed(killKeys, true)
	f.config.InstanceID = "victim"
	app := f.start(f.mortal)
	for topic, rows := range want {
		app.until(topic+" is right", func() bool { return f.drained() && maps.Equal(f.table(topic), rows) })
	}
	app.stop()
	for _, topic := range []string{"windows", "global", "timers"} {
		if got := len(f.read(topic)); got != len(want[topic]) {
			t.Errorf("%s has %d records for its %d keys, and each must come once", topic, got, len(want[topic]))
		}
	}
}

func (f *fixture) startVictim() *exec.Cmd {
	settings, err := json.Marshal(victim{f.Prefix, f.config.AppID, f.config.StateDir, f.Brokers})
	f.check(err)
	child := exec.CommandContext(f.t.Context(), os.Args[0], "-test.run=^"+f.t.Name()+"$")
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), victimVariable+"="+string(settings)), f.log, f.log
	f.check(child.Start())
	return child
}

func runVictim(t *testing.T, text string) {
	f := &fixture{t: t}
	var v victim
	f.check(json.Unmarshal([]byte(text), &v))
	f.Cluster = &kafkatest.Cluster{Prefix: v.Prefix}
	f.config = streams.Config{AppID: v.AppID, Brokers: v.Brokers, StateDir: v.StateDir, InstanceID: "victim", StartTimeout: time.Minute}
	app := f.start(f.mortal)
	<-app.done
	t.Fatalf("the app stopped before it was killed: %v", app.err)
}
