package workload

import (
	"fmt"
	"strconv"
)

// TotalSchema is the Avro schema of a [Total].
const TotalSchema = `{"type": "record", "name": "Total", "namespace": "example",
	"fields": [{"name": "count", "type": "long"}, {"name": "sum", "type": "long"}]}`

// AmountDigits is how many of the first hex digits of a child's OtherValue are
// its amount.
const AmountDigits = 10

// Total is the running count of the child records that name a parent, and the
// sum of their amounts. One is written for each such record. A family is the same
// whether a record was applied once or twice, and a Total is not.
type Total struct {
	Count int64 `avro:"count"`
	Sum   int64 `avro:"sum"`
}

func amountOf(child int32, r row) int64 {
	text := otherValue(child, r.version)
	amount, _ := strconv.ParseInt(string(text[:AmountDigits]), 16, 64) // it is hex
	return amount
}

// totalChecker follows one parent's totals. Records from several partitions may be
// added in any order, but amounts are random, so the growth of the sum tells
// which record it was.
type totalChecker struct {
	last    Total
	records int64
	counted map[int64]bool // by amount
}

func (l *totalChecker) expect(amount int64) {
	l.records++
	l.counted[amount] = false
}

func (l *totalChecker) observe(total Total, v *findings, where func() string) {
	before := l.last
	l.last = total
	fault := func(count *int, what string) {
		v.note(count, 1, func() string { return fmt.Sprintf("the total of %s %s: %+v follows %+v", where(), what, total, before) })
	}
	amount := total.Sum - before.Sum
	switch counted, known := l.counted[amount]; {
	case total.Count <= before.Count:
		fault(&v.faults.RepeatedCounts, "does not go up")
	case total.Count > before.Count+1:
		fault(&v.faults.SkippedCounts, "skips a count")
	case !known:
		fault(&v.faults.WrongSums, "grows by no record's amount")
	case counted:
		fault(&v.faults.CountedTwice, "takes a record again")
	default:
		l.counted[amount] = true
	}
}
