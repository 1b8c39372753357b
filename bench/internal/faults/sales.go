package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

const (
	items = 20

	// A round has a few changes of prices and then, 1 ms later by event time, some sales
	// for every partition. Event time moves by roundInterval from one to the next.
	roundInterval     = 100 * time.Millisecond
	pricesPerRound    = 2
	salesPerPartition = 3
	backlogRounds     = 300

	// longestGap is safely below the 2 s after which weir takes a partition for idle.
	longestGap = 1500 * time.Millisecond
)

// sales is the input of the steps that go by time. Those have no grace, so the input
// must keep to the rule by which no record is late, whatever a fault does to its producer:
//
//  1. Kafka has all of a round before the next is sent, and a round's prices before its
//     sales. So each partition is in order, and no sale is dated before any that Kafka has.
//  2. A partition that gets no sale for a while may be taken for idle, and would then be
//     passed by the others if its instance had a fault. So after a gap event time stands
//     still, and no price changes, until the app has committed a later sale of every partition.
//
// A fault that holds up only the app does not stop event time.
type sales struct {
	client  *kafkaio.Client
	admin   *kadm.Client
	prefix  string
	group   string
	random  *rand.Rand
	checker *salesChecker

	now    time.Time       // the event time of the latest round
	sent   time.Time       // when its sales began to be sent
	resume map[int32]int64 // offsets that the app must commit before event time moves on

	rounds, stillRounds int
}

func newSales(ctx context.Context, c *cluster, prefix, group string, seed uint64) (*sales, error) {
	checker := newSalesChecker()
	client, err := kafkaio.Connect(c.Brokers, checker.observe, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	s := &sales{
		client: client, admin: c.admin, prefix: prefix, group: group, random: rand.New(rand.NewPCG(seed, 2)), checker: checker,
		// Event time moves no faster than the wall clock, and so never gets ahead of it.
		now: time.Now().Add(-time.Hour).Truncate(windowSize),
	}
	err = client.Create(ctx, partitions, nil, prefix+salesTopic, prefix+pricesTopic, prefix+countsTopic, prefix+pricedTopic)
	if err != nil {
		client.Close()
		return nil, err
	}
	return s, nil
}

// loadBacklog must end before an instance starts, as it makes no allowance for gaps.
func (s *sales) loadBacklog(ctx context.Context) error {
	var records []*kgo.Record
	for range backlogRounds {
		records = append(records, s.advance()...)
		records = append(records, s.newSales()...)
	}
	return s.send(ctx, records)
}

func (s *sales) sendRound(ctx context.Context) error {
	s.rounds++
	if s.resume != nil && s.appHasCommitted(ctx, s.resume) {
		s.resume = nil
	}
	if s.resume != nil {
		s.stillRounds++
	} else if err := s.send(ctx, s.advance()); err != nil {
		return err
	}

	records, previous := s.newSales(), s.sent
	s.sent = time.Now()
	if err := s.send(ctx, records); err != nil {
		return err
	}
	// No partition can have been silent for longer than this. The backlog counts as a gap.
	if time.Since(previous) > longestGap {
		s.resume = map[int32]int64{}
		for _, r := range records {
			s.resume[r.Partition] = r.Offset + 1
		}
	}
	return nil
}

// appHasCommitted says no if the coordinator is slow to answer, since waiting would make a gap.
func (s *sales) appHasCommitted(ctx context.Context, offsets map[int32]int64) bool {
	ctx, cancel := context.WithTimeout(ctx, longestGap/4)
	defer cancel()
	committed, err := s.admin.FetchOffsets(ctx, s.group)
	for partition, offset := range offsets {
		at, _ := committed.Lookup(s.prefix+salesTopic, partition)
		if errors.Join(err, at.Err) != nil || at.At < offset {
			return false
		}
	}
	return true
}

// advance moves event time on, and returns the changes of prices that begin the round.
func (s *sales) advance() (records []*kgo.Record) {
	s.now = s.now.Add(roundInterval)
	for _, n := range s.random.Perm(items)[:pricesPerRound] {
		r := &kgo.Record{Topic: s.prefix + pricesTopic, Key: []byte(itemName(n)), Timestamp: s.now}
		r.Partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic(r.Topic).Partition(r, partitions))
		price := noPrice
		if s.random.IntN(10) > 0 {
			price = fmt.Sprint(s.now.UnixMilli())
			r.Value = []byte(price)
		}
		s.checker.notePrice(itemName(n), price)
		records = append(records, r)
	}
	return records
}

// newSales have no key, and the value "item id".
func (s *sales) newSales() (records []*kgo.Record) {
	at := s.now.Add(time.Millisecond)
	for i := range partitions * salesPerPartition {
		item := itemName(s.random.IntN(items))
		id := s.checker.noteSale(item, at)
		records = append(records, &kgo.Record{Topic: s.prefix + salesTopic, Partition: int32(i % partitions), Value: []byte(item + " " + id), Timestamp: at})
	}
	return records
}

func (s *sales) send(ctx context.Context, records []*kgo.Record) error {
	return s.client.Load(ctx, len(records), func(i int) (*kgo.Record, error) { return records[i], nil })
}

// check reads the committed output as far as a bound.
func (s *sales) check(ctx context.Context, to kafkaio.Bound) (salesReport, error) {
	found, err := s.client.Read(ctx, to, s.prefix+countsTopic, s.prefix+pricedTopic)
	if err == nil && found != 2*partitions {
		err = fmt.Errorf("the brokers know %d of the %d partitions of the sales' outputs", found, 2*partitions)
	}
	return s.checker.report(), err
}

func itemName(n int) string { return fmt.Sprint("item-", n) }
