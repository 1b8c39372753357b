package main

import (
	"strings"
	"testing"
)

func TestWrongCallOfASourceNamesTheFlagAndNoPassword(t *testing.T) {
	const call = "source postgres --brokers 127.0.0.1:1 --registry http://127.0.0.1:1 --dsn postgres://app:hunter2@127.0.0.1:1/shop "
	for args, want := range map[string]string{
		"source":                          "add one of postgres",
		"source mysql":                    `unknown command "mysql"`,
		call:                              `"tables" not set`,
		call + "--tables a --mode pol":    `--mode is "pol"; give stream or poll`,
		call + "--tables a,a":             "would share the topic",
		call + "--tables a --prefix ü":    "change --prefix",
		call + "--tables a --as-text b.c": `--as-text has "b.c"`,
		call + "--tables a --exclude b.c": `--exclude has "b.c"`,
		"source postgres reload":          "requires at least 1 arg",
		"source postgres --brokers 127.0.0.1:1 --dsn host=127.0.0.1 --tables a": "--registry is missing",
		call + "--tables a --dsn=":                  "add --dsn URL",
		call + "--tables a --dsn ://hunter2%":       "the DSN cannot be read",
		"source postgres drop --dsn host=127.0.0.1": "add --yes",
	} {
		if p := weir(t, strings.Fields(args)...).wantExit(2, want); strings.Contains(p.output(), "hunter2") {
			t.Errorf("the password is in %s", p.output())
		}
	}
}
