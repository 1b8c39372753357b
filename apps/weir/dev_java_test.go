//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

func TestKafkaJavasToolsWorkOnDev(t *testing.T) {
	t.Parallel()
	jars, err := checkout.Classpath()
	if err != nil {
		t.Fatal(err)
	}
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", java)
	}
	dev := weir(t, "dev", "--port", "0", "--registry-port", "0")
	broker := ""
	dev.until("it serves", func() bool {
		_, rest, found := strings.Cut(dev.output(), "WEIR_BROKERS=")
		broker, _, _ = strings.Cut(rest, " ")
		return found
	})
	for _, c := range []struct{ command, want string }{
		{"TopicCommand --create --topic orders --partitions 3", "Created topic orders"},
		{"TopicCommand --alter --topic orders --partitions 4", ""},
		{"TopicCommand --describe --topic orders", "Partition: 3\tLeader: 0"},
	} {
		words := strings.Fields("org.apache.kafka.tools." + c.command)
		args := append([]string{"-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", jars}, words...)
		out, err := exec.CommandContext(t.Context(), java, append(args, "--bootstrap-server", broker)...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%s gives %v, want %q:\n%.2000s", c.command, err, c.want, out)
		}
	}
}
