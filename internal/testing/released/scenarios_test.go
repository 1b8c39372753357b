package released

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

// No result depends on the order in which tasks take their turns within a stage.
var scenarios = []scenario{
	families, joinInPlace, members, foreignKeys, largeValues, windows, streamJoin, versions, suppression,
	expiry, unchanged, processors, registryTypes, together, heldBackKeys, pendingKeys, halfAnEnvelope,
}

const ms = time.Millisecond

func text(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func (s *builder) stream(topic string) topology.Stream[string, string] {
	return kstream.From(s.Builder, text(topic))
}

func (s *builder) table(topic string, opts ...topology.Option) topology.Table[string, string] {
	return ktable.From(s.Builder, text(topic), opts...)
}

func write[V any](t topology.Table[string, V], topic string) {
	ktable.To(ktable.MapValues(t, func(_ string, v V) (string, error) { return fmt.Sprint(v), nil }), text(topic))
}

func concat[K any](_ K, a, b string) (string, error) { return a + b, nil }

// owner reads a value of the form "owner:name".
func owner[K any](_ K, value string) (string, bool) {
	before, _, found := strings.Cut(value, ":")
	return before, found
}

var families = scenario{
	partitions: 2,
	build: func(s *builder) {
		byParent := ktable.GroupBy(s.table("children"), "by-parent", serde.String(), owner)
		lists := ktable.Collect(byParent, "children-of")
		write(ktable.LeftJoin(s.table("parents"), lists, func(_, parent string, list []string, _ bool) (string, error) {
			return fmt.Sprint(parent, list), nil
		}), "families")
		write(ktable.Count(byParent, "child-count"), "child-counts")
		write(ktable.Aggregate(byParent, "letter-count", serde.Int32(), func() int32 { return 0 },
			func(_, child string, n int32) (int32, error) { return n + int32(len(child)), nil },
			func(_, child string, n int32) (int32, error) { return n - int32(len(child)), nil }), "letter-counts")
	},
	input: map[stage]string{
		initial: `
			parents p1 Ann 1
			parents p2 Bob 2
			parents p3 Cy 3
			parents p4 Dee 4
			children c1 p1:a 5
			children c3 p1:bb 6
			children c4 p2:ccc 7
			children c5 p2:dddd 8
			children c6 p3:e 9
			children c7 p4:f 10`,
		repartitionsUnread: `
			children c4 p1:ccc 11
			children c5 p2:d 12`,
		resumed: `
			children c2 p1:gg 20
			children c6 - 21
			parents p4 Di 5`,
	},
	tables: map[string][]string{
		"families":      {"p1=Ann[p1:a p1:gg p1:bb p1:ccc]@20", "p2=Bob[p2:d]@12", "p3=Cy[]@21", "p4=Di[p4:f]@10"},
		"child-counts":  {"p1=4@20", "p2=1@12", "p4=1@10"},
		"letter-counts": {"p1=20@20", "p2=4@12", "p4=4@10"},
	},
}

var joinInPlace = scenario{
	partitions: 2,
	build: func(s *builder) {
		write(ktable.Join(s.table("names"), s.table("towns"), concat), "names-with-towns")
	},
	input: map[stage]string{
		initial: "names a Ann 1\n names b Bob 9\n towns a Oslo 3\n towns d Rome 4",
		resumed: "towns b Bern 5\n names d Dee 6\n names a - 7",
	},
	tables: map[string][]string{"names-with-towns": {"b=BobBern@9", "d=DeeRome@6"}},
}

type seat struct {
	Row    string
	Number int
}

// A member of a list is known by bytes that depend on its key's type.
var members = scenario{
	build: func(s *builder) {
		items := s.stream("items")
		collectBy(items, "number", serde.Int64(), func(n int) int64 { return int64(n) })
		collectBy(items, "seat", serde.JSON[seat](), func(n int) seat { return seat{"A", n} })
	},
	input: map[stage]string{
		initial: "items -1 g:a 1\n items 9 g:b 2\n items 300 g:c 3",
		resumed: "items 10 g:d 4\n items 9 g:e 5",
	},
	tables: map[string][]string{
		"lists-by-number": {"g=[g:a g:e g:d g:c]@5"},
		"lists-by-seat":   {"g=[g:a g:e g:d g:c]@5"},
	},
}

func collectBy[K any](items topology.Stream[string, string], name string, keys serde.Serde[K], keyOf func(int) K) {
	keyed := kstream.Rekey(items, keys, func(key, _ string) (K, bool) {
		n, err := strconv.Atoi(key)
		return keyOf(n), err == nil
	})
	lists := ktable.Collect(ktable.GroupBy(kstream.ToTable(keyed, name), name+"-groups", serde.String(), owner), name+"-lists")
	write(ktable.SkipUnchanged(lists, name+"-sent"), "lists-by-"+name) // which stores each list whole
}

var foreignKeys = scenario{
	partitions: 2,
	build: func(s *builder) {
		write(ktable.ForeignKeyJoin(s.table("orders"), s.table("customers"), "buyer", owner,
			func(_, order, customer string) (string, error) { return order + "+" + customer, nil }), "orders-with-buyers")
	},
	input: map[stage]string{
		initial: `
			customers c1 Ann 1
			customers c2 Bob 2
			customers c3 Cy 3
			customers c4 Dee 30
			orders o1 c1:a 4
			orders o2 c1:b 5
			orders o3 c2:c 6
			orders o4 c2:d 7
			orders o5 c4:e 8`,
		answersUnread:       "orders o3 c4:c 10",
		subscriptionsUnread: "orders o4 c3:d 11",
		repartitionsUnread:  "orders o6 c2:f 12\n customers c3 Cyd 13\n orders o2 - 14",
		resumed:             "customers c1 Anna 20\n orders o5 c4:g 21",
	},
	tables: map[string][]string{
		"orders-with-buyers": {"o1=c1:a+Anna@20", "o3=c4:c+Dee@30", "o4=c3:d+Cyd@13", "o5=c4:g+Dee@30", "o6=c2:f+Bob@12"},
	},
}

var largeValues = scenario{
	build: func(s *builder) {
		moved := kstream.Repartition(s.stream("texts"), "moved")
		kstream.To(moved, text("moved-texts"))
		write(kstream.Reduce(kstream.GroupByKey(moved, "by-text"), "whole-text", concat), "whole-texts")
	},
	input: map[stage]string{
		initial:            "texts a 1<long> 1",
		repartitionsUnread: "texts a 2<long> 2 in-pieces\n texts b - 3 null\n texts b 3 4",
		resumed:            "texts a 4 5",
	},
	streams: map[string][]string{"moved-texts": {"a=1<long>@1", "a=2<long>@2 in-pieces", "b=-@3 null", "b=3@4", "a=4@5"}},
	tables:  map[string][]string{"whole-texts": {"a=1<long>2<long>4@5", "b=3@4"}},
}

// The release gave these windows and the stream join no Grace. They have the
// Grace(0) that Build advises for such state.
var windows = scenario{
	build: func(s *builder) {
		views := kstream.GroupByKey(s.stream("views"), "by-page")
		reduce := func(name string, w topology.Windows, opts ...topology.Option) {
			changes := ktable.ToStream(kstream.Reduce(kstream.WindowBy(views, w, append(opts, topology.Grace(0))...), name, concat))
			kstream.To(kstream.Transform(changes, spellWindow), text(name+"-views"))
		}
		reduce("tumbling", topology.Tumbling(10*ms))
		reduce("final", topology.Tumbling(10*ms), kstream.FinalResults())
		reduce("hopping", topology.Hopping(10*ms, 5*ms))
		reduce("sliding", topology.Sliding(10*ms))
		reduce("session", topology.Sessions(5*ms))
	},
	input: map[stage]string{
		initial: "views a 1 1\n views a 2 12\n views b 3 13\n views c 6 13\n views a 4 14",
		resumed: "views a late 2\n views a 5 16",
		later:   "views z 0 100",
	},
	tables: map[string][]string{
		"tumbling-views": {"a(0,10)=1@1", "a(10,20)=245@16", "b(10,20)=3@13", "c(10,20)=6@13", "z(100,110)=0@100"},
		"hopping-views": {
			"a(-5,5)=1@1", "a(0,10)=1@1", "a(5,15)=24@14", "a(10,20)=245@16", "a(15,25)=5@16",
			"b(5,15)=3@13", "b(10,20)=3@13", "c(5,15)=6@13", "c(10,20)=6@13", "z(95,105)=0@100", "z(100,110)=0@100",
		},
		"sliding-views": {
			"a(-9,1)=1@1", "a(2,12)=2@12", "a(4,14)=24@14", "a(6,16)=245@16", "a(13,23)=45@16", "a(15,25)=5@16",
			"b(3,13)=3@13", "c(3,13)=6@13", "z(90,100)=0@100",
		},
		"session-views": {"a(1,1)=1@1", "a(12,16)=245@16", "b(13,13)=3@13", "c(13,13)=6@13", "z(100,100)=0@100"},
	},
	streams: map[string][]string{"final-views": {"a(0,10)=1@1", "a(10,20)=245@16", "b(10,20)=3@13", "c(10,20)=6@13"}},
	forgets: map[string]string{"tumbling": "rt", "final": "rt", "hopping": "rt", "sliding": "rtw", "session": "rtw"},
}

// spellWindow keeps the deletion of a session that has grown.
func spellWindow(r topology.Record[topology.Windowed[string], string]) ([]topology.Record[string, string], error) {
	key := fmt.Sprintf("%s(%d,%d)", r.Key.Key, r.Key.Start.UnixMilli()-epoch, r.Key.End.UnixMilli()-epoch)
	return []topology.Record[string, string]{{Key: key, Value: r.Value, NullValue: r.NullValue}}, nil
}

var streamJoin = scenario{
	build: func(s *builder) {
		kstream.To(kstream.OuterJoin(s.stream("lefts"), s.stream("rights"), "pairing", kstream.Within(10*ms),
			func(_, left string, _ bool, right string, _ bool) (string, error) { return left + "+" + right, nil }, topology.Grace(0)), text("pairs"))
	},
	input: map[stage]string{
		initial: `
			lefts a L1 1
			rights b R2 2
			lefts c L3 3 waited
			rights d R4 4 waited
			lefts e L5 5
			rights e R6 6`,
		resumed: "lefts a L0 1", // only its serial number tells it from the first
		later:   "rights a R7 7\n lefts b L8 8\n lefts e L9 9",
		last:    "lefts y L 100\n rights z R 100",
	},
	streams: map[string][]string{
		"pairs": {"e=L5+R6@6", "a=L1+R7@7", "a=L0+R7@7", "b=L8+R2@8", "e=L9+R6@9", "c=L3+@3 waited", "d=+R4@4 waited"},
	},
	forgets: map[string]string{"pairing": "rt"},
}

var versions = scenario{
	build: func(s *builder) {
		kstream.To(kstream.JoinTable(s.stream("payments"), s.table("rates", topology.Versioned(100*ms)), "pricing",
			func(_, payment, rate string) (string, error) { return payment + "*" + rate, nil }, topology.Grace(10*ms)), text("priced"))
	},
	input: map[stage]string{
		initial: `
			rates eur 1 1
			rates gbp 5 1
			rates eur 2 10
			rates gbp - 15
			rates eur 3 20
			payments eur p1 12 waited`,
		resumed: "payments eur p2 5\n payments gbp p3 14\n payments gbp p4 16\n payments eur p5 21",
		later:   "payments usd p6 40",
		last:    "rates usd 1 500",
	},
	streams: map[string][]string{"priced": {"eur=p2*1@5", "eur=p1*2@12 waited", "gbp=p3*5@14", "eur=p5*3@21"}},
	forgets: map[string]string{"rates": "tv", "pricing": "t"},
}

var suppression = scenario{
	build: func(s *builder) {
		kstream.To(ktable.ToStream(ktable.Suppress(s.table("prices"), "calm", 10*ms)), text("calm-prices"))
	},
	input: map[stage]string{
		initial: "prices a 1 1\n prices a 2 2\n prices b 3 3",
		resumed: "prices b 4 5",
		later:   "prices z 0 13",
	},
	streams: map[string][]string{"calm-prices": {"a=2@2", "b=4@5"}},
	forgets: map[string]string{"calm": "st"},
}

var expiry = scenario{
	build: func(s *builder) { write(ktable.Expire(s.table("offers"), "fresh", 10*ms), "fresh-offers") },
	input: map[stage]string{
		initial: "offers a 1 1\n offers b 2 2\n offers c 3 8",
		resumed: "offers b 4 9",
		later:   "offers d 5 12",
	},
	tables: map[string][]string{"fresh-offers": {"b=4@9", "c=3@8", "d=5@12"}},
}

var unchanged = scenario{
	build: func(s *builder) {
		changes := ktable.SkipUnchanged(s.table("levels"), "level-sent")
		ktable.Materialize(changes, "level-copy")
		kstream.To(ktable.ToStream(changes), text("level-changes"))
	},
	input: map[stage]string{
		initial: "levels a 1 1\n levels b 2 2",
		resumed: "levels a 1 5\n levels b 3 6",
	},
	streams: map[string][]string{"level-changes": {"a=1@1", "b=2@2", "b=3@6"}},
}

var processors = scenario{
	build: func(s *builder) {
		type (
			values  = *processor.ValueContext[string]
			records = *processor.Context[string, string]
			note    = topology.Record[string, string]
		)
		wholes := processor.NewStore("wholes", serde.Int64(), serde.String())
		halves := processor.NewStore("halves", serde.Float64(), serde.String())
		soon := processor.NewTimer("soon", processor.StreamTime, serde.String())
		distant := processor.NewTimer("distant", processor.WallClock, serde.String())
		notes := s.stream("notes")

		kstream.To(processor.ProcessValues(notes, "reminder", func(c values, r note) error {
			n, err := strconv.Atoi(r.Value)
			wholes.Put(c, int64(n), r.Key)
			halves.Put(c, float64(n)/2, r.Key)
			soon.Set(c, "for-"+r.Key, r.Time.Add(10*ms))
			distant.Set(c, "for-"+r.Key, time.Date(2200+n, 1, 1, 0, 0, 0, 0, time.UTC))
			return err
		}, processor.Uses(wholes), processor.Uses(halves),
			processor.OnTimer(distant, func(values, string, time.Time) error { return errors.New("it is centuries early") }),
			processor.OnTimer(soon, func(c values, key string, _ time.Time) error {
				at, _ := distant.When(c, key)
				seen := []string{strconv.Itoa(at.UTC().Year())}
				for n, by := range wholes.All(c) {
					seen = append(seen, fmt.Sprint(by, n))
				}
				for n, by := range halves.All(c) {
					seen = append(seen, fmt.Sprint(by, n))
				}
				c.Forward(strings.Join(seen, ","))
				return nil
			})), text("reminders"))

		kstream.To(processor.Process(notes, "ticker", func(records, note) error { return nil },
			processor.Every(10*ms, processor.StreamTime, func(c records, _ time.Time) error {
				c.Forward("tick", "")
				return nil
			})), text("ticks"))
	},
	input: map[stage]string{
		initial: "notes a -3 1\n notes b 7 2",
		resumed: "notes c 2 3",
		later:   "notes d -9 12",
	},
	streams: map[string][]string{
		"reminders": {"a=2197,a-3,c2,b7,a-1.5,c1,b3.5@11", "b=2207,a-3,c2,b7,a-1.5,c1,b3.5@12"},
		"ticks":     {"tick=@1", "tick=@10"},
	},
}

type (
	shelf struct {
		Name  string
		Floor int64
	}
	stock struct{ Items []string }
)

// Keys are stored without their schema's id, and values with it.
var registryTypes = scenario{
	partitions: 2,
	build: func(s *builder) {
		byShelf := kstream.GroupBy(s.stream("deliveries"), "by-shelf", avro.Of[shelf](s.registry),
			func(key, _ string) (shelf, bool) { return shelf{key, 7}, true })
		stocks := kstream.Aggregate(byShelf, "stock", avro.Of[stock](s.registry), func() stock { return stock{} },
			func(_ shelf, item string, s stock) (stock, error) { return stock{append(s.Items, item)}, nil })
		kstream.To(kstream.Map(ktable.ToStream(stocks), func(key shelf, s stock) (string, string, error) {
			return fmt.Sprint(key.Name, key.Floor), fmt.Sprint(s.Items), nil
		}), text("stocks"))
	},
	input: map[stage]string{
		initial:            "deliveries a 1 1\n deliveries b 2 2\n deliveries c 3 3\n deliveries d 4 4",
		repartitionsUnread: "deliveries a 5 5",
		resumed:            "deliveries a 6 6\n deliveries b 7 7\n deliveries c 8 8\n deliveries d 9 9",
	},
	tables: map[string][]string{"stocks": {"a7=[1 5 6]@6", "b7=[2 7]@7", "c7=[3 8]@8", "d7=[4 9]@9"}},
}

const globalTopic = "countries"

// The manifest has words of its own for topics that are read together.
var together = scenario{
	build: func(s *builder) {
		signed := func(sign int64) func(_, amount string, sum int64) (int64, error) {
			return func(_, amount string, sum int64) (int64, error) {
				n, err := strconv.ParseInt(amount, 10, 64)
				return sum + sign*n, err
			}
		}
		deposits := kstream.GroupByKey(kstream.Merge(s.stream("cash"), s.stream("cheques")), "deposits")
		charges := kstream.GroupByKey(s.stream("charges"), "debits")
		write(kstream.Cogroup(kstream.Contribute(deposits, signed(1)).And(kstream.Contribute(charges, signed(-1))),
			"balance", serde.Int64(), func() int64 { return 0 }), "balances")

		calls := kstream.MergeInPlace(s.stream("calls"), s.stream("faxes"))
		kstream.To(kstream.JoinGlobal(calls, ktable.Global(s.Builder, text(globalTopic)), owner,
			func(_, call, country string) (string, error) { return call + "+" + country, nil }), text("calls-with-countries"))
	},
	input: map[stage]string{
		initial: "cash a 100 1\n cheques a 20 2\n charges a 3 3\n countries 33 France 1\n calls a 33:1 4\n faxes a 33:2 5",
		resumed: "charges a 7 6\n faxes b 33:3 7",
	},
	tables:  map[string][]string{"balances": {"a=110@6"}},
	streams: map[string][]string{"calls-with-countries": {"a=33:1+France@4", "a=33:2+France@5", "b=33:3+France@7"}},
}

// The last three have no later input. All that they lack is in what was stored.

var heldBackKeys = scenario{
	build: func(s *builder) {
		sums := kstream.Reduce(kstream.GroupByKey(s.stream("claims"), "by-claim"), "claim", concat)
		write(ktable.MapValues(sums, func(_, claim string) (string, error) {
			if claim == "odd" && !s.fixed {
				return "", errors.New("it is odd")
			}
			return claim, nil
		}), "checked-claims")
	},
	input:   map[stage]string{initial: "claims a odd 1\n claims b plain 2"},
	tables:  map[string][]string{"checked-claims": {"a=odd@1", "b=plain@2"}},
	forgets: map[string]string{"claim": "h"},
}

var pendingKeys = scenario{
	build: func(s *builder) {
		sums := kstream.Reduce(kstream.GroupByKey(s.stream("jobs"), "by-job"), "job", concat)
		write(ktable.MapValues(sums, func(_, job string) (string, error) {
			s.delay("flushing")
			return job, nil
		}), "done-jobs")
	},
	input:   map[stage]string{interrupted: strings.Join(dozen("jobs k# # #"), "\n")},
	streams: map[string][]string{"done-jobs": dozen("k#=#@#")},
	forgets: map[string]string{"job": "o"},
}

var halfAnEnvelope = scenario{
	build: func(s *builder) {
		kstream.To(kstream.Peek(kstream.Repartition(s.stream("letters"), "post"), func(_, _ string) { s.delay("reading") }), text("read-letters"))
	},
	input:   map[stage]string{interrupted: strings.Join(dozen("letters k# # #"), "\n")},
	streams: map[string][]string{"read-letters": dozen("k#=#@#")},
}

// dozen returns more lines than a dawdling step gets through before the app has stopped.
func dozen(pattern string) (lines []string) {
	for n := range 12 {
		lines = append(lines, strings.ReplaceAll(pattern, "#", strconv.Itoa(n)))
	}
	return lines
}
