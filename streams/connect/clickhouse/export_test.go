package clickhouse

import "testing"

// Each test then also shows that the comparison raises no false alarm.
func init() { roundEvery, passRest = 0, 5 }

// RestAsUsual gives the comparison its usual share of the time, though it still begins at once.
func RestAsUsual(b *testing.B) {
	before := passRest
	passRest = auditRest
	b.Cleanup(func() { passRest = before })
}
