package main

import (
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
)

// forgetCluster hides the variables that name the tests' own cluster.
func forgetCluster(t *testing.T) {
	t.Setenv("WEIR_BROKERS", "")
	t.Setenv("WEIR_REGISTRY", "")
}

func TestFlagsReachTheConfig(t *testing.T) {
	forgetCluster(t)
	got, err := parseFlags([]string{
		"--brokers", "127.0.0.1:1, 127.0.0.1:2", "--registry", "http://127.0.0.1:3", "--prefix", "shop-", "--style", "table",
		"--app-id", "families", "--state-dir", "state", "--instance-id", "pod-0", "--replication-factor", "3", "--memory", "8192",
		"--topic-config", "cleanup.policy=compact,delete", "--topic-config", "segment.ms = 100", "--demo-children", "7",
		"--on-undecodable", "dead-letter", "--on-error", "skip", "--on-oversized", "dead-letter", "--dead-letter-topic", "rejects",
		"--http", ":8080", "--serve-tables", "--address", "http://pod-0:8080",
		"--generation", "2", "--internal-partitions", "12", "--existing-rows", "take-over", "--start", "group:old", "--plan",
	}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}

	want := options{
		prefix: "shop-", style: "table", demoChildren: 7, http: ":8080", serveTables: true, plan: true,
		cluster: access.Settings{Brokers: []string{"127.0.0.1:1", "127.0.0.1:2"}, Registry: access.Registry{URL: "http://127.0.0.1:3"}},
		config: streams.Config{
			AppID: "families", Address: "http://pod-0:8080", StateDir: "state", InstanceID: "pod-0",
			ReplicationFactor: 3, Memory: 8 << 30,
			Generation: 2, InternalPartitions: 12, ExistingRows: streams.TakeOver, Start: streams.AtGroup("old"),
			OnFailure:   streams.FailurePolicy{Undecodable: streams.DeadLetter, UserError: streams.Skip, Oversized: streams.DeadLetter, DeadLetterTopic: "rejects"},
			TopicConfig: map[string]string{"cleanup.policy": "compact,delete", "segment.ms": "100"},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaultsAreTheCollectStyleAndAnAppIDUnderThePrefix(t *testing.T) {
	forgetCluster(t)
	got, err := parseFlags([]string{"--prefix", "shop-"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if got.style != "collect" || got.config.AppID != "shop-parentchild" {
		t.Errorf("the style is %q and the app id %q, want collect and shop-parentchild", got.style, got.config.AppID)
	}
}

func TestBadFlagIsRefusedByName(t *testing.T) {
	forgetCluster(t)
	for args, want := range map[string]string{
		"--style rows":                  `--style "rows" is not one of collect, table and stream`,
		"--topic-config compact":        `--topic-config "compact" is not name=value`,
		"--topic-config =compact":       `--topic-config "=compact" is not name=value`,
		"--brokers 127.0.0.1:1":         "--brokers and --registry go together",
		"--registry http://127.0.0.1:1": "--brokers and --registry go together",
		"--brokers=":                    "--brokers is empty",
		"--memory -1":                   "--memory",
		"--replication-factor three":    "--replication-factor",
		"--style":                       "--style",
		"--on-error ignore":             "not one of stop, skip and dead-letter",
		"--serve-tables":                "need --http",
		"--http 8080":                   `--http "8080" is not host:port`,
		"--http http://localhost":       `--http "http://localhost" is not host:port`,
		"--existing-rows keep":          "not one of refuse, take-over and share",
		"--start yesterday":             "not earliest, end, a time",
		"--plan":                        "--plan needs the cluster",
		"--colour":                      "unknown flag: --colour",
		"run":                           `unexpected argument "run"`,
	} {
		if _, err := parseFlags(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want one with %q", args, err, want)
		}
	}
}
