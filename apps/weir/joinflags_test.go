package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

func loadJoinFlags(t *testing.T, args string) (*spec.Join, error) {
	t.Helper()
	cmd := &cobra.Command{}
	load := joinFlags(cmd)
	if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return load()
}

func TestEveryJoinFlagReachesTheJoin(t *testing.T) {
	got, err := loadJoinFlags(t, "--parent p --child c --on a,b --on $key.c --as cs --to out --app-id mine "+
		"--fields x,y --where x>1 --order-by -x --id y --format json --key-format long")
	if err != nil {
		t.Fatal(err)
	}
	want, err := spec.Parse("j", []byte(`{parent: p, to: out, topics: {p: &s {format: json, key_format: long}, c: *s},
		children: {topic: c, on: [a, b, $key.c], as: cs, fields: [x, y], where: x > 1, order_by: -x}}`))
	if err != nil {
		t.Fatal(err)
	}
	if n := got.Parent.Nests[0]; got.Fingerprint() != want.Fingerprint() || got.AppID != "mine" || len(n.ID) != 1 {
		t.Errorf("got %+v with %+v", got, n)
	}
}

func TestJoinFileWithAnotherJoinFlagIsAWrongCall(t *testing.T) {
	_, err := loadJoinFlags(t, "-f internal/spec/testdata/shop.yaml --as x")
	if !errors.As(err, new(callError)) || !strings.HasPrefix(err.Error(), "--as: ") {
		t.Errorf("got %v", err)
	}
}
