package streamstest_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
)

var seeds = flag.Uint64("seeds", 0, "run each test of random releases with this many seeds")

// eachSeed runs a random test with some seeds, or with as many as the flag asks for.
func eachSeed(t *testing.T, usual uint64, test func(t *testing.T, seed uint64)) {
	for seed := uint64(1); seed <= max(usual, *seeds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

// A seat is a key with two fields, which producers may write in either order.
type seat struct{ Row, No int }

const seatCount = 12

// balcony is a topic whose keys no other has.
const balcony = "g"

func seatOf(n int) seat { return seat{n % seatCount / 4, n % 4} }

// swapped writes a seat's fields in the other order.
type swapped struct{ serde.Serde[seat] }

func (swapped) Append(dst []byte, s seat) ([]byte, error) {
	return fmt.Appendf(dst, `{"No":%d,"Row":%d}`, s.No, s.Row), nil
}

// framed writes a seat after a schema id, as a serde with a Schema Registry does.
type framed byte

func (id framed) Append(dst []byte, s seat) ([]byte, error) {
	return id.AppendCanonical(append(dst, 0, 0, 0, 0, byte(id)), s)
}

func (id framed) Decode(src []byte) (seat, error) { return id.DecodeCanonical(src[min(5, len(src)):]) }

func (framed) AppendCanonical(dst []byte, s seat) ([]byte, error) {
	return fmt.Appendf(dst, `{"Row":%d,"No":%d}`, s.Row, s.No), nil
}

func (framed) DecodeCanonical(src []byte) (s seat, err error) { return s, json.Unmarshal(src, &s) }

// A producer is how the records of a topic are written just now.
type producer struct{ partitioner, form int }

// A sent is a record of an input. An empty value is a null.
type sent struct {
	key     seat
	value   string
	version int // which is also its time
}

// A world is a driver whose inputs grow, and whose producers change how they write and place keys.
type world struct {
	*testing.T
	random    *rand.Rand
	driver    *streamstest.Driver
	forms     [2]serde.Serde[seat] // the topology's own, and another of the same keys
	producers map[string]producer
	counts    map[string]int32
	logs      map[string][]sent
	version   int
	history   []string
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 7)), producers: map[string]producer{}, counts: map[string]int32{}, logs: map[string][]sent{}}
	w.forms = [2]serde.Serde[seat]{serde.JSON[seat](), swapped{serde.JSON[seat]()}}
	if w.chance(2) {
		w.forms = [2]serde.Serde[seat]{framed(1), framed(2)}
	}
	w.note("keys are %T", w.forms[0])
	return w
}

func (w *world) chance(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) pick(from []string) string { return from[w.random.IntN(len(from))] }

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v\nafter:\n%s", err, strings.Join(w.history, "\n"))
	}
}

func (w *world) topic(name string) topology.Topic[seat, string] {
	return topology.NewTopic(name, w.forms[0], serde.String())
}

func (w *world) start(t *topology.Topology, config streamstest.Config) {
	var err error
	w.driver, err = streamstest.New(t, config)
	w.must(err)
	w.Cleanup(func() { w.driver.Close() })
}

// send writes a record whose value is the topic's name and a version that grows with each.
func (w *world) send(topic string, deletes bool) {
	p := w.producers[topic]
	by := []topology.Partitioner{topology.Murmur2(), topology.CRC32(), topology.FNV1a()}[p.partitioner]
	w.version++
	r := sent{seatOf(w.random.IntN(seatCount)), fmt.Sprint(topic, w.version), w.version}
	if topic == balcony {
		r.key.Row += seatCount / 4
	}
	if deletes {
		r.value = ""
	}
	w.logs[topic] = append(w.logs[topic], r)
	streamstest.SendRecord(w.driver, topology.NewTopic(topic, w.forms[p.form], serde.String(), topology.PartitionedBy(by)),
		topology.Record[seat, string]{Key: r.key, Value: r.value, NullValue: deletes})
}

// moveKeys adds partitions to a topic, or gives its producer another partitioner or form of key.
func (w *world) moveKeys(topic string) {
	p := w.producers[topic]
	switch w.random.IntN(3) {
	case 0:
		w.grow(topic)
		return
	case 1:
		p.partitioner = (p.partitioner + 1 + w.random.IntN(2)) % 3
	default:
		p.form = 1 - p.form
	}
	w.producers[topic] = p
	w.note("the producer of %s is %+v", topic, p)
}

func (w *world) grow(topic string) {
	w.counts[topic] = max(w.counts[topic], 3) + 1 + w.random.Int32N(2)
	w.note("%s grows to %d", topic, w.counts[topic])
	w.driver.AddPartitions(topic, w.counts[topic])
}

// commitPart leaves a partition unread, so that what comes next falls in the middle of a change.
func (w *world) commitPart(topic string) error {
	w.note("commit without partition 0 of %s", topic)
	w.driver.Hold(topic, 0)
	defer w.driver.Release(topic, 0)
	return w.driver.Commit()
}

// rows is a table, as the batch answer has it.
type rows = map[seat]string

func latest(log []sent) rows {
	table := rows{}
	for _, r := range log {
		table[r.key] = r.value
	}
	maps.DeleteFunc(table, func(_ seat, value string) bool { return value == "" })
	return table
}

func differences(what string, got, want rows) error {
	var errs []error
	for n := range 2 * seatCount {
		key := seat{n / 4, n % 4}
		if got[key] != want[key] {
			errs = append(errs, fmt.Errorf("%s has %v as %q, and should have %q", what, key, got[key], want[key]))
		}
	}
	return errors.Join(errs...)
}

func (w *world) wantTable(output string, want rows) {
	w.Helper()
	got, err := streamstest.Table(w.driver, w.topic(output))
	w.must(err)
	w.must(differences(output, got, want))
}

// versionOf returns the first number in a value.
func versionOf(value string) (version int) {
	digits := strings.FieldsFunc(value, func(r rune) bool { return r < '0' || r > '9' })
	_, _ = fmt.Sscan(append(digits, "0")[0], &version)
	return version
}

// set lists the switches that are on, and the revisions that are not 0.
func set(of map[string]int) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(of)) {
		if of[name] != 0 {
			list = append(list, fmt.Sprint(name, "=", of[name]))
		}
	}
	return list
}
