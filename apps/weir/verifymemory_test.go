//go:build integration && linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// This gives the figures of docs/verify.md.
func BenchmarkVerifyMemory(b *testing.B) {
	for _, size := range []struct{ children, family int }{{100_000, 10}, {1_000_000, 10}, {3_000_000, 10}, {1_000_000, 5000}} {
		b.Run(fmt.Sprintf("children=%d/family=%d", size.children, size.family), func(b *testing.B) {
			c := kafkatest.Real(b)
			orders, lines, full := c.CreateTopic(b, "orders", 4), c.CreateTopic(b, "lines", 4), c.CreateTopic(b, "full", 4)
			producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.MaxBufferedBytes(4<<20))
			verifyMust(b, err)
			defer producer.Close()
			send := func(topic string, key int, value string) {
				producer.Produce(context.Background(), &kgo.Record{Topic: topic, Key: fmt.Append(nil, key), Value: []byte(value)}, nil)
			}
			parents := size.children / size.family
			for parent := range parents {
				var family []string
				for id := parent; id < size.children; id += parents {
					line := fmt.Sprintf(`{"id":%d,"order_id":%d,"quantity":%d,"sku":"%032x"}`, id, parent, id%7, uint64(id)*0x9e3779b97f4a7c15)
					family = append(family, line)
					send(lines, id, line)
				}
				send(orders, parent, fmt.Sprintf(`{"id":%d}`, parent))
				send(full, parent, fmt.Sprintf(`{"id":%d,"lines":[%s]}`, parent, strings.Join(family, ",")))
			}
			verifyMust(b, producer.Flush(b.Context()))

			for b.Loop() {
				cmd := exec.Command(program, on(c, "verify", "--json", "--parent", orders, "--child", lines, "--on", "order_id", "--as", "lines", "--to", full)...)
				out, err := cmd.Output()
				var report verifyReport
				if err != nil || json.Unmarshal(out, &report) != nil || report.Nests[1].Expected != size.children {
					b.Fatalf("%v:\n%s", err, out)
				}
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), "peak-MiB")
				b.ReportMetric(float64(report.TempBytes>>20), "disk-MiB")
				b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
			}
		})
	}
}
