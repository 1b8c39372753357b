package main

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

const shopJoin = `
parent: ~customers
to: ~out
children:
  - topic: ~orders
    on: owner
    as: orders
    order_by: -rank
    children:
      - topic: ~lines
        on: owner
        as: lines
        lookups:
          - {topic: ~products, on: product, as: item, fields: [rank]}
`

// A shop has four tables of one schema, and is the batch twin of shopJoin.
type shop struct {
	*joinSite
	random *rand.Rand
	sizes  map[string]int
	rows   map[string]map[int]shopRow
	keys   avroWriter
	values map[string]avroWriter
}

// A shopRow refers to nothing with -1.
type shopRow struct{ id, owner, product, rank int }

var (
	shopTopics = []string{"customers", "orders", "lines", "products"}
	shopOwners = map[string]string{"orders": "customers", "lines": "orders"}
)

func newShop(t *testing.T, c *kafkatest.Cluster, customers int, seed uint64) *shop {
	t.Log("seed", seed)
	s := &shop{
		joinSite: newJoinSite(t, c, shopTopics...), random: rand.New(rand.NewPCG(seed, 0)),
		sizes: map[string]int{"customers": customers, "orders": 3 * customers, "lines": 10 * customers, "products": customers / 2},
		rows:  map[string]map[int]shopRow{}, values: map[string]avroWriter{},
	}
	for _, topic := range shopTopics {
		s.rows[topic], s.keys = map[int]shopRow{}, s.schema(topic+"-key", avroRecord("Key", `id "int"`))
		s.values[topic] = s.schema(topic+"-value", avroRecord("Row", `id "int"`, `owner ["null", "long"]`, `product ["null", "long"]`, `rank "int"`))
	}
	return s
}

func (s *shop) key(id int) []byte { return s.keys(fmt.Sprintf(`{"id": %d}`, id)) }

func (r shopRow) fields(tagged bool) string {
	ref := func(id int) string {
		if id < 0 {
			return "null"
		} else if tagged {
			return fmt.Sprintf(`{"long": %d}`, id)
		}
		return fmt.Sprint(id)
	}
	return fmt.Sprintf(`"id": %d, "owner": %s, "product": %s, "rank": %d`, r.id, ref(r.owner), ref(r.product), r.rank)
}

// change inserts, edits, moves and deletes rows of every table.
func (s *shop) change(n int) {
	var records []*kgo.Record
	for range n {
		topic := []string{"customers", "products", "orders", "orders", "lines", "lines", "lines", "lines"}[s.random.IntN(8)]
		id := s.random.IntN(s.sizes[topic])
		row, exists := s.rows[topic][id]
		record := &kgo.Record{Topic: s.Prefix + topic, Key: s.key(id)}
		records = append(records, record)
		switch choice := s.random.IntN(10); {
		case choice == 0:
			delete(s.rows[topic], id)
			continue
		case choice < 4 || !exists:
			row = shopRow{id, s.random.IntN(s.sizes[shopOwners[topic]]+1) - 1, s.random.IntN(s.sizes["products"]+1) - 1, row.rank}
		default:
			row.rank = s.random.IntN(5)
		}
		s.rows[topic][id], record.Value = row, s.values[topic]("{"+row.fields(true)+"}")
	}
	s.check(s.Client.ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *shop) want() map[string]string {
	owned := map[string]map[int][]shopRow{"orders": {}, "lines": {}}
	for topic, byOwner := range owned {
		for _, id := range slices.Sorted(maps.Keys(s.rows[topic])) {
			row := s.rows[topic][id]
			byOwner[row.owner] = append(byOwner[row.owner], row)
		}
	}
	families := map[string]string{}
	for id, customer := range s.rows["customers"] {
		var orders []string
		slices.SortStableFunc(owned["orders"][id], func(a, b shopRow) int { return cmp.Compare(b.rank, a.rank) })
		for _, order := range owned["orders"][id] {
			var lines []string
			for _, line := range owned["lines"][order.id] {
				item := "null"
				if product, ok := s.rows["products"][line.product]; ok {
					item = fmt.Sprintf(`{"rank": %d}`, product.rank)
				}
				lines = append(lines, fmt.Sprintf(`{%s, "item": %s}`, line.fields(false), item))
			}
			orders = append(orders, fmt.Sprintf(`{%s, "lines": [%s]}`, order.fields(false), strings.Join(lines, ",")))
		}
		families[string(s.key(id))] = fmt.Sprintf(`{%s, "orders": [%s]}`, customer.fields(false), strings.Join(orders, ","))
	}
	return families
}

// outputEnd grows with every transaction that writes a family.
func (s *shop) outputEnd() (sum int64) {
	ends, _ := s.Admin.ListEndOffsets(s.t.Context(), s.Prefix+"out") // the topic may not be there yet
	for _, end := range ends[s.Prefix+"out"] {
		sum += max(end.Offset, 0)
	}
	return sum
}

// survive kills the join each time that it is seen at work, and now and then loses its disk.
func (s *shop) survive(kills, changes int) *process {
	s.change(4 * changes)
	for kill := range kills {
		before := s.outputEnd()
		p := s.join(shopJoin, "--instance-id", "one")
		p.until("it writes", func() bool {
			s.change(changes / 10)
			return s.outputEnd() > before
		})
		s.change(changes)
		p.kill()
		if kill%3 == 1 {
			s.stateDir = s.t.TempDir()
		}
	}
	p := s.join(shopJoin, "--instance-id", "one")
	s.await(p, s.want())
	s.change(changes)
	s.await(p, s.want())
	return p
}

func TestThreeLevelShopIsRightUnderChangesAndKills(t *testing.T) {
	t.Parallel()
	newShop(t, kafkatest.Fake(t), 20, 1).survive(2, 100).stop()
}
