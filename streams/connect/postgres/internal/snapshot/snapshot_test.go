package snapshot

import "testing"

func TestASnapshotSeesWhatHadEndedAlsoAcrossAWrapOfIDs(t *testing.T) {
	for text, sees := range map[string]map[uint32]bool{
		"10:20:10,14":                      {9: true, 10: false, 13: true, 14: false, 19: true, 20: false, 21: false},
		"7:7:":                             {6: true, 7: false},
		"4294967290:4294967301:4294967299": {4294967295: true, 3: false, 4: true, 5: false},
		"4294967290:4294967294:":           {4294967293: true, 3: false},
	} {
		var s Snapshot
		if err := s.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		for xid, want := range sees {
			if s.Sees(xid) != want {
				t.Errorf("%s sees %d: %v", text, xid, !want)
			}
		}
		if again, _ := s.MarshalText(); string(again) != text {
			t.Errorf("%s is written as %s", text, again)
		}
	}
	for _, bad := range []string{"", "1", "1:x:"} {
		if new(Snapshot).UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q passes for a snapshot", bad)
		}
	}
}
