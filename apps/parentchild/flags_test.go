package main

import (
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams"
)

func TestFlagsReachTheConfig(t *testing.T) {
	got, err := parseFlags([]string{
		"--brokers", "127.0.0.1:1, 127.0.0.1:2", "--registry", "http://127.0.0.1:3", "--prefix", "shop-", "--style", "table",
		"--app-id", "families", "--state-dir", "state", "--instance-id", "pod-0", "--replication-factor", "3", "--memory", "8192",
		"--topic-config", "cleanup.policy=compact,delete", "--topic-config", "segment.ms = 100", "--demo-children", "7",
		"--on-undecodable", "dead-letter", "--on-error", "skip", "--on-oversized", "dead-letter", "--dead-letter-topic", "rejects",
	}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}

	want := options{
		registry: "http://127.0.0.1:3", prefix: "shop-", style: "table", demoChildren: 7,
		config: streams.Config{
			AppID: "families", Brokers: []string{"127.0.0.1:1", "127.0.0.1:2"}, StateDir: "state", InstanceID: "pod-0",
			ReplicationFactor: 3, Memory: 8 << 30,
			OnFailure:   streams.FailurePolicy{Undecodable: streams.DeadLetter, UserError: streams.Skip, Oversized: streams.DeadLetter, DeadLetterTopic: "rejects"},
			TopicConfig: map[string]string{"cleanup.policy": "compact,delete", "segment.ms": "100"},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaultsAreTheCollectStyleAndAnAppIDUnderThePrefix(t *testing.T) {
	got, err := parseFlags([]string{"--prefix", "shop-"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if got.style != "collect" || got.config.AppID != "shop-parentchild" {
		t.Errorf("the style is %q and the app id %q, want collect and shop-parentchild", got.style, got.config.AppID)
	}
}

func TestBadFlagIsRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"--style rows":                  `--style "rows" is not one of collect, table and stream`,
		"--topic-config compact":        `--topic-config "compact" is not name=value`,
		"--topic-config =compact":       `--topic-config "=compact" is not name=value`,
		"--brokers 127.0.0.1:1":         "--brokers and --registry go together",
		"--registry http://127.0.0.1:1": "--brokers and --registry go together",
		"--brokers= --registry=":        "--brokers and --registry go together",
		"--memory -1":                   "--memory",
		"--replication-factor three":    "--replication-factor",
		"--style":                       "--style",
		"--on-error ignore":             "not one of stop, skip and dead-letter",
		"--colour":                      "unknown flag: --colour",
		"run":                           `unexpected argument "run"`,
	} {
		if _, err := parseFlags(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want one with %q", args, err, want)
		}
	}
}
