//go:build integration

package postgres

import (
	"testing"
)

// A transaction can put another row under an updated row's key, with the same small values.
func TestKafkaARowKeepsItsLargeValuesWhenAnotherTakesItsKey(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec(toastTables, "INSERT INTO docs SELECT n, 1, big(), NULL FROM generate_series(1, 6) n")
	s := r.follow("docs")
	s.delivered("docs", 6)
	s.stop()
	r.Exec(
		"UPDATE docs SET version = 2 WHERE id = 1; UPDATE docs SET id = 11 WHERE id = 1; INSERT INTO docs VALUES (1, 2, big(), NULL)",
		"UPDATE docs SET version = 2 WHERE id IN (2, 3); UPDATE docs SET id = 0 WHERE id = 2; UPDATE docs SET id = 2 WHERE id = 3; UPDATE docs SET id = 3 WHERE id = 0",
		"UPDATE docs SET version = 2 WHERE id = 4; UPDATE docs SET a = big() WHERE id = 4",
		"UPDATE docs SET version = 3 WHERE id IN (3, 11)")
	r.wantTruth(r.follow("docs"), "500")
}
