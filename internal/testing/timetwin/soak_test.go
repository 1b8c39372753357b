//go:build integration

package timetwin_test

import "testing"

func TestSoakInputInOrder(t *testing.T) { checkSeeds(t, 1001, 4000, false) }

func TestSoakInputWithinTheGrace(t *testing.T) { checkSeeds(t, 1001, 2000, true) }
