package clickhouse

import "testing"

var usualEvery, usualRest = roundEvery, passRest

// Each test then also shows that the comparison raises no false alarm.
func init() { roundEvery, passRest = 0, 5 }

// CompareAsUsual gives the comparison its usual pace.
func CompareAsUsual(b *testing.B) {
	every, rest := roundEvery, passRest
	roundEvery, passRest = usualEvery, usualRest
	b.Cleanup(func() { roundEvery, passRest = every, rest })
}
