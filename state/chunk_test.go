package state

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestChunksKeepTheirFormat(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	var log changelog
	s.Put([]byte("abc"), []byte(strings.Repeat("v", 100)))
	log.add(t, must(s.Seal(100)))

	const chunk = "\xff\x01" + "\xba\x78\x16\xbf\x8f\x01\xcf\xea\x41\x41\x40\xde\x5d\xae\x22\x23\xb0\x03\x61\xa3\x96\x17\x7a\x9c\xb4\x10\xff\x61\xf2\x00\x15\xad"
	want := map[string]string{
		"abc":                      "\xff\x01\xe9\xf8\xda\x9a\x64",
		"\xff\x00abc":              "\x02",
		chunk + "\x00\x00\x00\x00": strings.Repeat("v", 62),
		chunk + "\x00\x00\x00\x01": strings.Repeat("v", 38),
	}
	if got := log.table(); !maps.Equal(got, want) {
		t.Errorf("the changelog holds %q, want %q", got, want)
	}

	s.Put([]byte("abc"), []byte("small"))
	log.add(t, must(s.Seal(100)))
	if got := log.table(); !maps.Equal(got, map[string]string{"abc": "small"}) {
		t.Errorf("after the value shrank, the changelog holds %q", got)
	}
}

func TestARecordStaysSmallWhateverItsTopicAllows(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	value := bytes.Repeat([]byte("0123456789"), largestRecord/4)
	s.Put([]byte("k"), value)
	for key, value := range must(s.Seal(math.MaxInt)).All() {
		if size := len(key) + len(value); size > largestRecord {
			t.Errorf("a record of %d bytes", size)
		}
	}
	if got := must(s.Get([]byte("k"))); !bytes.Equal(got, value) {
		t.Errorf("got %d bytes that differ from the %d put", len(got), len(value))
	}
}

func TestChunksThatDoNotMakeUpTheirValueAreNeverRead(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(log changelog)
		words  string
	}{
		"one is missing": {func(log changelog) { log[2] = nil }, "do not make up its value"},
		"one is changed": {func(log changelog) { log[2].value = bytes.ToUpper(log[2].value) }, "do not make up its value"},
		"a short head":   {func(log changelog) { log[0].value = log[0].value[:3] }, "do not make up its value"},
		"a newer format": {func(log changelog) { log[0].value = []byte{own, 2} }, "chunks of format 2"},
	} {
		t.Run(name, func(t *testing.T) {
			db, s := open("", 0)
			defer db.Close()
			var log changelog
			s.Put([]byte("k"), bytes.Repeat([]byte("v"), 500))
			log.add(t, must(s.Seal(100)))
			c.damage(log)
			restored := must(db.Store("restored", 0))
			log.replay(t, restored, len(log))

			value, getErr := restored.Get([]byte("k"))
			scanErr := restored.Scan(nil, func(_, _ []byte) error { return errors.New("a row was visited") })
			for _, err := range []error{getErr, scanErr} {
				if value != nil || err == nil || !strings.Contains(err.Error(), c.words) {
					t.Errorf("got %q and error %v, want one that says %q", value, err, c.words)
				}
			}
		})
	}
}

func TestSealRefusesARowThatCannotBeStored(t *testing.T) {
	for words, r := range map[string]row{
		"none over 1048576 (1 MiB)":    {make([]byte, largestKey+1), nil},
		"none over 1073741824 (1 GiB)": {[]byte("k"), make([]byte, largestValue+1)},
		"start with byte 0xff":         {[]byte("\xffk"), nil},
		"are the store's own":          {[]byte("k"), []byte("\xffv")},
		"needs records of 1001 bytes":  {make([]byte, 990), make([]byte, 20)},
	} {
		db, s := open("", 0)
		s.Put(r.key, r.value)
		dirty := s.OpenBytes() > 0
		_, err := s.Seal(1000)
		if refused, ok := errors.AsType[*RowError](err); !dirty || !ok || !bytes.Equal(refused.Key, r.key) || !strings.Contains(err.Error(), words) {
			t.Errorf("got error %v, want one with the key that says %q", err, words)
		}
		s.Abort()
		s.Put([]byte("k"), []byte("v"))
		commit(t, s, 1)
		if got := scan(t, s, ""); !slices.Equal(got, []string{"k=v"}) {
			t.Errorf("after an abort the store holds %q", got)
		}
		check(t, db.Close())
	}
}
