package main

import (
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/streams/streamstest"
)

var nine = time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC)

func TestAMinuteWithThreeFailuresAlertsOnceItHasClosed(t *testing.T) {
	d := start(t)
	fail(d, "root", 5, 20, 65)
	fail(d, "root", 40) // out of order, but within the grace
	wantAlerts(t, d)

	fail(d, "root", 70)
	wantAlerts(t, d, Alert{Minute: nine, Failures: 3})

	fail(d, "root", 50) // too late
	wantAlerts(t, d)
}

func TestTheWallClockClosesTheLastMinute(t *testing.T) {
	d := start(t)
	fail(d, "root", 1, 2, 3, 4)
	fail(d, "guest", 5, 6)
	streamstest.Send(d, logins, "guest", Login{At: nine.Add(7 * time.Second), OK: true})
	wantAlerts(t, d)

	if err := d.AdvanceWallClock(2 * time.Minute); err != nil {
		t.Fatal(err)
	}
	wantAlerts(t, d, Alert{Minute: nine, Failures: 4})
}

func start(t *testing.T) *streamstest.Driver {
	t.Helper()
	plan, err := build()
	if err != nil {
		t.Fatal(err)
	}
	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d
}

// fail sends a failed login at each of some seconds past nine.
func fail(d *streamstest.Driver, account string, seconds ...int) {
	for _, s := range seconds {
		streamstest.Send(d, logins, account, Login{At: nine.Add(time.Duration(s) * time.Second)})
	}
}

// wantAlerts commits, and checks the alerts since its last call. All must be for root.
func wantAlerts(t *testing.T, d *streamstest.Driver, want ...Alert) {
	t.Helper()
	if err := d.Commit(); err != nil {
		t.Fatal(err)
	}
	records, err := streamstest.Read(d, alerts)
	if err != nil {
		t.Fatal(err)
	}
	var got []Alert
	for _, r := range records {
		if r.Key != "root" {
			t.Errorf("%s has the alert %v", r.Key, r.Value)
		}
		got = append(got, r.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the alerts are %v, want %v", got, want)
	}
}
