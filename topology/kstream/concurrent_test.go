package kstream_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestCallsOverlapUpToTheLimitAndThoseOfOneKeyNever(t *testing.T) {
	timed := operatortest.Strings("in", topology.TimeFrom(func(record) (time.Time, error) { return time.UnixMilli(7), nil }))
	for name, source := range map[string]func(*topology.Builder) stream{
		"a topic":         func(b *topology.Builder) stream { return kstream.From(b, in) },
		"an extractor":    func(b *topology.Builder) stream { return kstream.From(b, timed) },
		"stateless steps": func(b *topology.Builder) stream { return withSerdes(identity(filter(kstream.From(b, in)))) },
		"a repartition":   func(b *topology.Builder) stream { return repartition(kstream.From(b, in)) },
		"a table":         func(b *topology.Builder) stream { return ktable.ToStream(ktable.From(b, in)) },
		"a merge": func(b *topology.Builder) stream {
			return kstream.Merge(kstream.From(b, in), kstream.From(b, operatortest.Strings("other")))
		},
		"another": func(b *topology.Builder) stream {
			return withSerdes(kstream.MapConcurrent(kstream.From(b, in), "first", 1, echo))
		},
	} {
		for keys, took := range map[int]time.Duration{12: 3 * time.Second, 2: 6 * time.Second} {
			t.Run(fmt.Sprint(keys, " keys after ", name), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					b := topology.New()
					kstream.To(kstream.MapConcurrent(source(b), "calls", 4, func(_ context.Context, _, v string) (string, error) {
						time.Sleep(time.Second)
						return v, nil
					}), out)
					d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
					for i := range 12 {
						streamstest.Send(d, in, strconv.Itoa(i%keys), strconv.Itoa(i))
					}
					began := time.Now()
					got := operatortest.Records(t, d, out)
					operatortest.WantEqual(t, time.Since(began), took)
					operatortest.WantEqual(t, len(got), 12)
					for i, r := range got {
						operatortest.WantEqual(t, r.Value, strconv.Itoa(i))
					}
				})
			})
		}
	}
}

func TestStepsBeforeAConcurrentMapHaveTheirEffectsOnce(t *testing.T) {
	var peeks, calls atomic.Int64
	d := through(t, func(s stream) stream {
		s = rekey(kstream.Peek(s, func(_, _ string) { peeks.Add(1) }))
		kstream.To(s, operatortest.Strings("copy"))
		return kstream.MapConcurrent(s, "calls", 2, func(_ context.Context, _, v string) (string, error) {
			calls.Add(1)
			return v, nil
		})
	})
	for _, v := range []string{"a", "", "b"} {
		streamstest.Send(d, in, "k", v)
	}
	operatortest.WantWrites(t, d, out, "a=a", "b=b")
	operatortest.WantWrites(t, d, operatortest.Strings("copy"), "a=a", "b=b")
	operatortest.WantEqual(t, []int64{peeks.Load(), calls.Load()}, []int64{3, 2})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no key": 1})
}

func TestAFailedCallNamesItsRecordAndEndsTheOthers(t *testing.T) {
	for cause, fail := range map[string]func() error{
		"refused":             func() error { return errors.New("refused") },
		"panic: oh no":        func() error { panic("oh no") },
		"ended its goroutine": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(cause, func(t *testing.T) {
			failed, hanging := make(chan struct{}), make(chan struct{})
			var cancelled atomic.Bool
			b := topology.New()
			kstream.MapConcurrent(kstream.From(b, in), "calls", 4, func(ctx context.Context, _, v string) (string, error) {
				switch v {
				case "earlier":
					<-failed
				case "bad":
					defer close(failed)
					<-hanging
					return "", fail()
				case "hangs":
					close(hanging)
					<-ctx.Done()
					cancelled.Store(true)
				default:
					t.Errorf("%q overtook a call that failed", v)
				}
				return v, nil
			})
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
			for _, r := range [][2]string{{"a", "earlier"}, {"b", "bad"}, {"b", "later"}, {"c", "hangs"}} {
				streamstest.Send(d, in, r[0], r[1])
			}
			operatortest.WantError(t, d.Commit(), `topic "in" partition 0 offset 1: MapConcurrent "calls"`, cause)
			operatortest.WantEqual(t, cancelled.Load(), true)
		})
	}
}

func TestATaskCommitsUpToACallThatHasNotReturned(t *testing.T) {
	release, patient := make(chan struct{}), false
	b := topology.New()
	kstream.To(kstream.MapConcurrent(kstream.From(b, in), "calls", 4, func(_ context.Context, _, v string) (string, error) {
		if v == "slow" {
			<-release
		}
		return v, nil
	}), out)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Await: func(done <-chan struct{}, _ <-chan time.Time) error {
		if patient {
			<-done
		}
		return nil
	}})
	defer task.EndCalls()
	task.Feed(0, operatortest.Log(0, "a=quick", "b=slow", "c=quick"), false)
	for !task.Dirty() {
		operatortest.Must(t, task.Run(operatortest.Unlimited))
		runtime.Gosched()
	}
	work := task.Commit(operatortest.Unlimited)
	operatortest.WantEqual(t, operatortest.Written(work), []string{"a=quick"})
	operatortest.WantEqual(t, work.Checkpoint.Offsets["in"], 1)

	close(release)
	for patient = true; task.Ready(); {
		operatortest.Must(t, task.Run(operatortest.Unlimited))
	}
	operatortest.WantEqual(t, operatortest.Written(task.Commit(operatortest.Unlimited)), []string{"b=slow", "c=quick"})
}

func TestARowInPiecesIsCalledForInItsTurn(t *testing.T) {
	var mu sync.Mutex
	var sizes []int
	b := topology.New()
	kstream.MapConcurrent(repartition(kstream.From(b, in)), "calls", 4, func(_ context.Context, _, v string) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		sizes = append(sizes, len(v))
		return v, nil
	})
	d := operatortest.Start(t, b, streamstest.Config{MaxMessageBytes: map[string]int{"test-moved-repartition": 1000}})
	for _, size := range []int{1, 2, 5000, 3, 4} {
		streamstest.Send(d, in, "k", strings.Repeat("v", size))
	}
	operatortest.Must(t, d.Commit())
	operatortest.WantEqual(t, sizes, []int{1, 2, 5000, 3, 4})
}

func TestAConcurrentMapGivesWhatMapValuesGives(t *testing.T) {
	shout := func(k, v string) (string, error) {
		if k == "x" {
			return "", errors.New("refused")
		}
		return strings.ToUpper(v), nil
	}
	run := func(seed, road uint64, mapper func(stream) stream) (map[string][]string, map[string]int64) {
		b := topology.New()
		s := kstream.From(b, in)
		if seed%2 == 0 {
			s = repartition(s)
		}
		kstream.To(s, operatortest.Strings("copy"))
		split := letters
		if seed%4 >= 2 {
			split = keyedLetters
		}
		kstream.To(mapper(withSerdes(split(s))), out)
		d := operatortest.Start(t, b, streamstest.Config{Seed: road, OnFailure: streams.FailurePolicy{UserError: streams.DeadLetter}})
		random := rand.New(rand.NewPCG(seed, 0))
		for i := range 80 {
			var word []byte
			for range random.IntN(4) {
				word = append(word, "aabbccddx"[random.IntN(9)])
			}
			streamstest.SendRecord(d, in, record{Key: fmt.Sprint("k", random.IntN(5)), Value: string(word), NullValue: i%17 == 0})
			if random.IntN(30) == 0 {
				operatortest.Must(t, d.Commit())
			}
		}
		bySender := map[string][]string{}
		for _, r := range append(operatortest.Records(t, d, out), operatortest.Records(t, d, operatortest.Strings("copy"))...) {
			bySender[r.Key+r.Value] = append(bySender[r.Key+r.Value], fmt.Sprint(r.Time.UnixMilli()))
		}
		for _, r := range d.DeadLetters() {
			bySender["dead "+string(r.Key)] = append(bySender["dead "+string(r.Key)], string(r.Value))
		}
		return bySender, d.Dropped()
	}
	for seed := range uint64(20) {
		t.Log("seed", seed)
		want, wantDropped := run(seed, 0, func(s stream) stream { return kstream.MapValues(s, shout) })
		got, dropped := run(seed, seed, func(s stream) stream {
			return kstream.MapConcurrent(s, "calls", 1+int(seed%3), func(_ context.Context, k, v string) (string, error) {
				runtime.Gosched()
				return shout(k, v)
			})
		})
		operatortest.WantEqual(t, got, want)
		operatortest.WantEqual(t, dropped, wantDropped)
	}
}

func TestAConcurrentMapsMistakesAreReported(t *testing.T) {
	b := topology.New()
	s := kstream.From(b, in)
	kstream.MapConcurrent[string, string, string](s, "in", 0, nil)
	kstream.MapConcurrent(swap(s), "keyless", 10_001, echo)
	kstream.MapConcurrent(kstream.MapConcurrent(s, "first", 1, echo), "second", 1, echo)
	_, err := b.Build()
	operatortest.WantError(t, err, "the name is taken", "the limit is 0", "the limit is 10001", "the function is nil", "WithKeySerde", `Repartition "second"`, "WithValueSerde")

	lists := topology.NewTopic("lists", serde.String(), serde.JSON[[]int]())
	b = topology.New()
	kstream.MapConcurrent(kstream.From(b, lists), "calls", 1, func(_ context.Context, _ string, v []int) (int, error) {
		v[0]++
		return 0, nil
	})
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, lists, "k", []int{1})
	operatortest.WantError(t, d.Commit(), `MapConcurrent "calls"`, "changed a value")
}

func BenchmarkMapConcurrent(b *testing.B) {
	steps := topology.New()
	kstream.To(kstream.MapConcurrent(kstream.From(steps, in), "calls", 64, echo), out)
	task := operatortest.StartTask(b, operatortest.Plan(b, steps).Subs[0], task.Env{})
	pairs := make([]string, 1000)
	for i := range pairs {
		pairs[i] = fmt.Sprint(i, "=v")
	}
	var next int64
	for ; b.Loop(); next += int64(len(pairs)) {
		operatortest.Must(b, task.Process(0, operatortest.Log(next, pairs...)...))
		task.Commit(operatortest.Unlimited)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(next), "ns/record")
}
