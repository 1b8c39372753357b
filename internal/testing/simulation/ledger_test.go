package simulation

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func topic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

// A ledger keeps a running count and sum of each account's payments, and writes
// every update. Each amount is another power of two, so a sum shows which payments
// it holds.
type ledger struct{ payments int }

func newLedger() job { return &ledger{} }

var accounts = []string{"A", "B", "C"}

func parsePayment(text string) (account string, amount uint64) {
	amount, _ = strconv.ParseUint(text[1:], 2, 64)
	return text[:1], amount
}

func parseTotal(text string) (count int, sum uint64) {
	_, _ = fmt.Sscanf(text, "%d:%b", &count, &sum) // an empty text is zero
	return count, sum
}

func (*ledger) define(b *topology.Builder) {
	payments := kstream.From(b, topic("payments"))
	kstream.To(payments, topic("copies"))
	byAccount := kstream.GroupBy(payments, "by-account", serde.String(), func(_, v string) (string, bool) { return v[:1], true })
	totals := kstream.Aggregate(byAccount, "totals", serde.String(), func() string { return "" }, func(_, payment, total string) (string, error) {
		_, amount := parsePayment(payment)
		count, sum := parseTotal(total)
		return fmt.Sprintf("%d:%b", count+1, sum+amount), nil
	})
	ktable.To(totals, topic("totals"), ktable.EveryUpdate())
}

func (l *ledger) pay(account string) record {
	l.payments++
	return record{topic: "payments", key: strconv.Itoa(l.payments), value: fmt.Sprintf("%s%b", account, uint64(1)<<l.payments)}
}

func (l *ledger) draw(random *rand.Rand) record { return l.pay(accounts[random.IntN(len(accounts))]) }

func (l *ledger) probe() (records []record) {
	for _, account := range accounts {
		records = append(records, l.pay(account))
	}
	return records
}

func (*ledger) check(read func(string) []record) error {
	payments := read("payments")
	if copies := read("copies"); !slices.EqualFunc(payments, copies, func(a, b record) bool { return a.key == b.key && a.value == b.value }) {
		return fmt.Errorf("wrong output: the %d copies are not the %d payments in their order", len(copies), len(payments))
	}
	want, got := map[string]uint64{}, map[string]uint64{}
	for _, r := range payments {
		account, amount := parsePayment(r.value)
		want[account] += amount
	}
	for _, r := range read("totals") {
		count, sum := parseTotal(r.value)
		before := got[r.key]
		if added := sum - before; bits.OnesCount64(added) != 1 || added&want[r.key]&^before == 0 || count != bits.OnesCount64(sum) {
			return fmt.Errorf("wrong output: account %s went from %b to %s, which is not one more of its payments", r.key, before, r.value)
		}
		got[r.key] = sum
	}
	for _, account := range accounts {
		if got[account] != want[account] {
			return fmt.Errorf("wrong output: account %s ends at %b, and its payments come to %b", account, got[account], want[account])
		}
	}
	return nil
}
