package streamstest_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// An entity is a row of any input. Its Version grows with each record that is sent.
type entity struct {
	ID, Owner string
	Version   int
}

// A document is a row of any output.
type document struct {
	Self, Region    entity
	Children, Notes []entity
	Count, Sum      int
	HasNotes        bool
	Joiner          int
}

func entities(name string) topology.Topic[string, entity] {
	return topology.NewTopic(name, serde.String(), serde.JSON[entity]())
}

func documents(name string) topology.Topic[string, document] {
	return topology.NewTopic(name, serde.String(), serde.JSON[document]())
}

// A shop is one release of a job on tables.
type shop struct {
	filtersParents, filtersChildren, children, notes, count, sum, regions bool
	outer, countsOutput, copies, skipsUnchanged                           bool
	joiner                                                                int
}

func (s *shop) switches() []*bool {
	return []*bool{&s.filtersParents, &s.filtersChildren, &s.children, &s.notes, &s.count, &s.sum, &s.regions, &s.outer, &s.countsOutput, &s.copies, &s.skipsUnchanged}
}

// A lasting entity is never moved, deleted or filtered out, so a document that lacks it is half built.
func lasting(id string) bool { return strings.HasSuffix(id, "0") || strings.HasSuffix(id, "1") }

func passes(e entity) bool { return lasting(e.ID) || e.Version%3 != 0 }

func filtered(rows topology.Table[string, entity], filters bool) topology.Table[string, entity] {
	if !filters {
		return rows
	}
	return ktable.Filter(rows, func(_ string, e entity) bool { return passes(e) })
}

func ownerOf(_ string, e entity) (string, bool) { return e.Owner, e.Owner != "" }

func attach[V any](docs topology.Table[string, document], side topology.Table[string, V], set func(*document, V)) topology.Table[string, document] {
	return ktable.LeftJoin(docs, side, func(_ string, d document, v V, _ bool) (document, error) {
		set(&d, v)
		return d, nil
	})
}

func (s shop) declare(b *topology.Builder) {
	parents := filtered(ktable.From(b, entities("parents")), s.filtersParents)
	docs := ktable.MapValues(parents, func(_ string, p entity) (document, error) { return document{Self: p}, nil })
	if s.copies {
		ktable.To(docs, documents("copies"))
	}
	if s.regions {
		docs = ktable.ForeignKeyLeftJoin(ktable.WithValueSerde(docs, serde.JSON[document]()), ktable.From(b, entities("regions")), "region",
			func(_ string, d document) (string, bool) { return d.Self.Owner, d.Self.Owner != "" },
			func(_ string, d document, region entity, _ bool) (document, error) {
				d.Region = region
				return d, nil
			})
	}
	groups := ktable.GroupBy(filtered(ktable.From(b, entities("children")), s.filtersChildren), "by-parent", serde.String(), ownerOf)
	if s.children && s.outer {
		docs = ktable.OuterJoin(docs, ktable.Collect(groups, "children-of"), func(_ string, d document, _ bool, list []entity, _ bool) (document, error) {
			d.Children = list
			return d, nil
		})
	} else if s.children {
		docs = attach(docs, ktable.Collect(groups, "children-of"), func(d *document, list []entity) { d.Children = list })
	}
	if s.count || s.countsOutput {
		counts := ktable.Count(groups, "count")
		if s.count {
			docs = attach(docs, counts, func(d *document, n int64) { d.Count = int(n) })
		}
		if s.countsOutput {
			ktable.To(ktable.MapValues(counts, func(_ string, n int64) (document, error) { return document{Count: int(n)}, nil }), documents("counts"))
		}
	}
	if s.sum {
		sums := ktable.Aggregate(groups, "sum", serde.JSON[int](), func() int { return 0 },
			func(_ string, e entity, sum int) (int, error) { return sum + e.Version, nil }, func(_ string, e entity, sum int) (int, error) { return sum - e.Version, nil })
		docs = attach(docs, sums, func(d *document, sum int) { d.Sum = sum })
	}
	if s.notes {
		notes := ktable.Collect(ktable.GroupBy(ktable.From(b, entities("notes")), "notes-by-parent", serde.String(), ownerOf), "notes-of")
		docs = attach(docs, notes, func(d *document, list []entity) { d.Notes, d.HasNotes = list, true })
	}
	docs = ktable.MapValues(docs, func(_ string, d document) (document, error) {
		d.Joiner = s.joiner
		return d, nil
	}, topology.Revision(s.joiner))
	if s.skipsUnchanged {
		docs = ktable.SkipUnchanged(ktable.WithValueSerde(docs, serde.JSON[document]()), "changed")
	}
	ktable.To(docs, documents("families"))
}

// inputs are the rows of each topic.
type inputs map[string]map[string]entity

func (in inputs) owned(topic, owner string, filters bool) (list []entity) {
	for _, id := range slices.Sorted(maps.Keys(in[topic])) {
		if e := in[topic][id]; e.Owner == owner && (!filters || passes(e)) {
			list = append(list, e)
		}
	}
	return list
}

// batch is what the release computes from scratch.
func (s shop) batch(in inputs) map[string]map[string]document {
	outputs := map[string]map[string]document{"families": {}}
	if s.copies {
		outputs["copies"] = map[string]document{}
	}
	if s.countsOutput {
		outputs["counts"] = map[string]document{}
	}
	for i := range shopKeys {
		id := fmt.Sprint("parents-", i)
		p, exists := in["parents"][id]
		exists = exists && (!s.filtersParents || passes(p))
		children, d := in.owned("children", id, s.filtersChildren), document{Joiner: s.joiner, HasNotes: s.notes}
		if exists {
			d.Self = p
		}
		if exists && s.copies {
			outputs["copies"][id] = document{Self: p}
		}
		if s.countsOutput && len(children) > 0 {
			outputs["counts"][id] = document{Count: len(children)}
		}
		if s.regions {
			d.Region = in["regions"][d.Self.Owner]
		}
		if s.children {
			d.Children = children
		}
		if s.notes {
			d.Notes = in.owned("notes", id, false)
		}
		for _, c := range children {
			if s.count {
				d.Count++
			}
			if s.sum {
				d.Sum += c.Version
			}
		}
		if exists || s.children && s.outer && len(children) > 0 {
			outputs["families"][id] = d
		}
	}
	return outputs
}

const shopKeys = 12

// A shopRun is a driver under random releases and input.
type shopRun struct {
	*testing.T
	random  *rand.Rand
	driver  *streamstest.Driver
	release shop
	rows    inputs
	counts  map[string]int32
	version int
	seen    map[string]int // the latest version that each output has shown of each entity
	history []string
}

func (r *shopRun) read() []string {
	topics := []string{"parents", "children"}
	if r.release.notes {
		topics = append(topics, "notes")
	}
	if r.release.regions {
		topics = append(topics, "regions")
	}
	return topics
}

func (r *shopRun) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v\nafter:\n%s", err, strings.Join(r.history, "\n"))
	}
}

func (r *shopRun) send(topic string, number int) {
	id := fmt.Sprint(topic, "-", number)
	if !lasting(id) && r.random.IntN(4) == 0 {
		delete(r.rows[topic], id)
		streamstest.Delete(r.driver, entities(topic), id)
		return
	}
	owner := r.random.IntN(shopKeys)
	if lasting(id) {
		owner = number % 2
	}
	r.version++
	e := entity{ID: id, Owner: map[bool]string{true: "regions-", false: "parents-"}[topic == "parents"] + strconv.Itoa(owner), Version: r.version}
	r.rows[topic][id] = e
	streamstest.Send(r.driver, entities(topic), id, e)
}

func (r *shopRun) step() {
	read := r.read()
	topic := read[r.random.IntN(len(read))]
	switch r.random.IntN(8) {
	case 0, 1, 2:
		switches := r.release.switches()
		for range 1 + r.random.IntN(2) {
			flip := switches[r.random.IntN(len(switches))]
			*flip = !*flip
		}
		if r.random.IntN(4) == 0 {
			r.release.joiner++
		}
		r.history = append(r.history, fmt.Sprintf("release %+v", r.release))
		r.must(r.driver.Restart(operatortest.Build(r, declared(r.release))))
	case 3:
		topic = []string{topic, topic, "families"}[r.random.IntN(3)]
		r.counts[topic] = max(r.counts[topic], 3) + 1 + r.random.Int32N(2)
		r.history = append(r.history, fmt.Sprintf("%s grows to %d", topic, r.counts[topic]))
		r.driver.AddPartitions(topic, r.counts[topic])
	case 4:
		r.history = append(r.history, "crash")
		r.must(r.driver.Restart(operatortest.Build(r, declared(r.release))))
	}
	read = r.read()
	for range r.random.IntN(30) {
		r.send(read[r.random.IntN(len(read))], r.random.IntN(shopKeys))
	}
	if r.random.IntN(3) > 0 {
		r.history = append(r.history, "commit")
		r.must(r.driver.Commit())
		r.checkOrder()
		r.checkRows()
		return
	}
	// The next step then comes in the middle of a change.
	held := read[r.random.IntN(len(read))]
	r.history = append(r.history, "commit without partition 0 of "+held)
	r.driver.Hold(held, 0)
	r.must(r.driver.Commit())
	r.driver.Release(held, 0)
	r.checkOrder()
}

func declared(s shop) *topology.Builder {
	b := topology.New()
	s.declare(b)
	return b
}

func (r *shopRun) checkRows() {
	for output, want := range r.release.batch(r.rows) {
		got, err := streamstest.Table(r.driver, documents(output))
		r.must(err)
		for _, id := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
			_, has := got[id]
			if _, wants := want[id]; has != wants || fmt.Sprint(got[id]) != fmt.Sprint(want[id]) {
				r.must(fmt.Errorf("%s has %s (%t) as\n%+v, and should have\n%+v", output, id, has, got[id], want[id]))
			}
		}
	}
}

// checkOrder reads each row that has been committed since it last did.
func (r *shopRun) checkOrder() {
	for output := range r.release.batch(r.rows) {
		records, err := streamstest.Read(r.driver, documents(output))
		r.must(err)
		for _, record := range records {
			r.must(r.checkRecord(output, record))
		}
	}
}

func (r *shopRun) checkRecord(output string, record topology.Record[string, document]) error {
	d, row := record.Value, output+"/"+record.Key
	if record.NullValue && lasting(record.Key) && output != "counts" && r.seen[row+"/"+record.Key] > 0 {
		return fmt.Errorf("%s was deleted", row)
	}
	shown := map[string]bool{}
	for _, e := range slices.Concat([]entity{d.Self, d.Region}, d.Children, d.Notes) {
		if e.Version < r.seen[row+"/"+e.ID] {
			return fmt.Errorf("%s went back to version %d of %s from %d", row, e.Version, e.ID, r.seen[row+"/"+e.ID])
		}
		r.seen[row+"/"+e.ID], shown[e.ID] = e.Version, true
	}
	for key, version := range r.seen {
		id, inRow := strings.CutPrefix(key, row+"/")
		listed := strings.HasPrefix(id, "children") && r.release.children || strings.HasPrefix(id, "notes") && d.HasNotes || id == record.Key
		if inRow && version > 0 && lasting(id) && listed && !shown[id] && !record.NullValue {
			return fmt.Errorf("%s is half built, without %s: %+v", row, id, d)
		}
	}
	return nil
}

func TestRandomReleasesAndAddedPartitionsEndAsTheLastReleaseWouldFromScratch(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		r := &shopRun{
			T: t, random: rand.New(rand.NewPCG(seed, 18)), counts: map[string]int32{}, seen: map[string]int{},
			rows: inputs{"parents": {}, "children": {}, "notes": {}, "regions": {}},
		}
		for _, flip := range r.release.switches() {
			*flip = r.random.IntN(3) == 0
		}
		r.history = []string{fmt.Sprintf("release %+v", r.release)}
		var err error
		r.driver, err = streamstest.New(operatortest.Build(t, declared(r.release)), streamstest.Config{Seed: seed})
		r.must(err)
		defer r.driver.Close()
		for range 14 {
			r.step()
		}
		r.must(r.driver.Commit())
		r.checkOrder()
		r.checkRows()
	})
}
