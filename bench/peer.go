package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirstreams/weir/bench/internal/jobs"
	"github.com/weirstreams/weir/internal/testing/checkout"
)

func javaTool(name string) string {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return filepath.Join(home, "bin", name)
	}
	return name
}

// peerContenders compiles the peer into dir, so that no run pays for that.
func peerContenders(ctx context.Context, o options, dir string) ([]contender, error) {
	if len(o.peerStyles) == 0 {
		return nil, nil
	}
	root, err := checkout.Root()
	if err != nil {
		return nil, err
	}
	jars, err := checkout.Classpath()
	if err != nil {
		return nil, err
	}
	compile := exec.CommandContext(ctx, javaTool("javac"), "-proc:none", "-cp", jars, "-d", dir,
		filepath.Join(root, "bench", "peer", "ParentChild.java"), filepath.Join(root, "bench", "peer", "Jobs.java"))
	if out, err := compile.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the peer: %w; it needs a JDK of version 17 or later, on PATH or in JAVA_HOME\n%s", err, out)
	}

	var overrides []string
	for _, config := range o.topicConfigs {
		overrides = append(overrides, "topic."+config)
	}
	overrides = append(overrides, o.peerConfigs...)

	var contenders []contender
	for _, e := range jobStyles(o.workloads, o.peerStyles) {
		for _, name := range o.peerProfiles {
			// Of two settings with one name the peer takes the later.
			configs := func(partitions int) []string { return append(peerProfile(name, partitions).configs, overrides...) }
			jvm := func(partitions int) []string {
				return append(peerProfile(name, partitions).jvm, peerGrace(o.clickSpec(e.style))...)
			}
			contenders = append(contenders, contender{
				name:      "Kafka Streams " + e.style + ", " + name,
				workloads: e.workloads,
				isPeer:    true,
				settings:  func(partitions int) []string { return slices.Concat(jvm(partitions), configs(partitions)) },
				command: func(s runEnv) []string {
					return slices.Concat([]string{javaTool("java")}, jvm(s.partitions), []string{
						// At "warn" it would spend time on a line for every orphan.
						"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
						// RocksDB unpacks its library there, and a killed JVM leaves it behind.
						"-Djava.io.tmpdir=" + s.dir,
						"-cp", dir + string(os.PathListSeparator) + jars, e.source.peerClass,
						filepath.Join(root, e.source.schemas), s.registry, s.prefix, e.style,
						"bootstrap.servers=" + strings.Join(s.brokers, ","),
						"application.id=" + s.appID(),
						"state.dir=" + s.stateDir(),
					}, configs(s.partitions))
				},
			})
		}
	}
	return contenders, nil
}

// peerGrace lets the peer count every click after a rekey. A repartition may bring the
// last click before the first, so no grace shorter than the whole input is sure to.
func peerGrace(spec jobs.Spec) []string {
	if spec.Kind != jobs.RekeyedWindows {
		return nil
	}
	return []string{fmt.Sprint("-Dgrace.ms=", spec.Span().Milliseconds())}
}

// javaVersion is for the heading of the results, since the JDK moves the peer's figures.
func javaVersion(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, javaTool("java"), "--version").Output()
	if err != nil {
		return "", fmt.Errorf("java --version: %w; install Java 17 or later, or set JAVA_HOME", err)
	}
	version, _, _ := strings.Cut(string(out), "\n")
	return version, nil
}
