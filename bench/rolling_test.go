package main

import "testing"

func TestAnInstanceIsReadyOnlyInAFullGroupAndUntilTheNextRebalance(t *testing.T) {
	const (
		ofTwo   = "2026/01/02 03:04:05 INFO assigned app=a active=9 standby=9 warming=0 instances=2\n"
		ofThree = "level=INFO msg=assigned app=a active=6 standby=6 warming=0 instances=3\n"
		ready   = "2026/01/02 03:04:05 INFO ready app=a\n"
	)
	for output, want := range map[string]bool{
		"":                              false,
		ofThree:                         false,
		ofTwo + ready:                   false,
		ofThree + ready + ofThree:       false,
		ofTwo + ready + ofThree + ready: true,
	} {
		if got, _ := readiness(output); got != want {
			t.Errorf("ready is %t after:\n%s", got, output)
		}
	}
}
