# `run` and `test` need only Go. `integration` starts Apache Kafka, for which it
# needs Java 17+ and Maven, unless WEIR_BROKERS names a cluster. It also needs Chromium,
# PostgreSQL's server, PgBouncer, Python with venv, through which it installs ClickHouse, and
# micromamba, through which it installs PostgreSQL 18.
#
#   WEIR_BROKERS     host:port[,host:port] of a cluster to use instead
#   WEIR_REGISTRY    URL of a Schema Registry to use instead of the in-process one
#   WEIR_KAFKA_PORT  port of the broker that `integration` starts; default: a free one
#   WEIR_CHROMIUM    the browser for the status page's tests; default: chromium or Chrome on the PATH
#   WEIR_POSTGRES_BIN  the directory of pg_ctl; default: the PATH, or where Debian puts it
#   WEIR_POSTGRES18_BIN  the same for PostgreSQL 18; default: Debian's, or one from conda-forge
#   PKGS             packages to test or lint
#   TESTFLAGS        more flags for go test, such as -race or -v
#   KAFKAFLAGS       settings and options for the broker that `integration` starts; see scripts/kafka
#   PEERS            the peers of bench; default: --peer --flink, which are Kafka Streams and Flink
#   BENCHFLAGS       more flags for bench and recovery; see go run ./bench --help
#   FAULTFLAGS       flags for faults, such as --seeds 7; see go run ./bench faults --help

PKGS ?= ./...
PEERS ?= --peer --flink

# The tests that need a browser driver, a PromQL parser and the like are a module of their own, which
# keeps those out of the library's go.mod. Its workspace lets one command name the packages of both.
EXTERNAL := ./internal/testing/external
WORKSPACE := $(CURDIR)/$(EXTERNAL)/go.work
ALL_PKGS := ./... $(EXTERNAL)/...
test integration lint: export GOWORK := $(WORKSPACE)

# What is tested is what ships, and all the targets share one build cache. Only the race detector needs cgo.
export CGO_ENABLED = $(if $(filter -race,$(TESTFLAGS)),1,0)

LINTER_VERSION := v2.15.0
LINTER := bin/golangci-lint-$(LINTER_VERSION)

# The cleaner wipes all of its buffer, 128 MiB by default, for each pass over a partition.
WITH_KAFKA = $(if $(WEIR_BROKERS),,scripts/kafka run log.cleaner.dedupe.buffer.size=16777216 $(KAFKAFLAGS) --)
KAFKA_TESTS := TestKafka
KAFKA_PKGS = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func $(KAFKA_TESTS)' .)))
HAVE_JAVA = $(shell "$${JAVA_HOME:+$$JAVA_HOME/bin/}javac" -version >/dev/null 2>&1 && command -v mvn)

.PHONY: run test integration lint bench recovery faults dist ci soak compat

run:
	go run ./apps/parentchild

# Many tests wait for a broker's timers, so more run at once than there are cores. `lint` vets.
test:
	go test -vet=off -p $$(($$(getconf _NPROCESSORS_ONLN) + 2)) -parallel 8 $(TESTFLAGS) $(PKGS:./...=$(ALL_PKGS))

# One package at a time, since they share the broker and the cores. Never from
# the cache, which knows nothing of the cluster.
integration:
	$(WITH_KAFKA) go test -vet=off -tags integration -p 1 -parallel 4 -count 1 -timeout 45m -run '^$(KAFKA_TESTS)' $(TESTFLAGS) $(PKGS:./...=$(KAFKA_PKGS))

lint: $(LINTER)
	go mod tidy -diff
	go -C $(EXTERNAL) mod tidy -diff
	go build -o /dev/null $(PKGS)
	go vet -tags integration $(PKGS:./...=$(ALL_PKGS))
	$(LINTER) run $(PKGS:./...=$(ALL_PKGS))

# With a peer and no --brokers, bench starts and stops Apache Kafka itself.
# docs/benchmarks.md has the other measurements, and the workloads that each peer runs.
bench:
	$(if $(HAVE_JAVA),,@echo "No JDK with Maven here, so weir runs without Kafka Streams and Flink.")
	go run ./bench $(if $(HAVE_JAVA),$(PEERS)) $(if $(WEIR_BROKERS),--brokers $(WEIR_BROKERS)) $(if $(WEIR_REGISTRY),--registry $(WEIR_REGISTRY)) $(BENCHFLAGS)

recovery:
	go run ./bench recovery --peer $(if $(WEIR_BROKERS),--brokers $(WEIR_BROKERS)) $(if $(WEIR_REGISTRY),--registry $(WEIR_REGISTRY)) $(BENCHFLAGS)

# Always on three brokers of its own, since it kills them.
faults:
	go run ./bench faults $(FAULTFLAGS)

dist:
	scripts/dist

# Each of these runs its lanes side by side, since one that waits for its servers leaves the cores idle.
LANES_ci := ci-quick ci-runtime ci-tools
LANES_soak := soak-million soak-long
LANES_compat := compat-old compat-upgraded compat-hosted
.PHONY: $(LANES_ci) $(LANES_soak) $(LANES_compat)

ci soak compat:
	scripts/kafka classpath >/dev/null
	env -u WEIR_KAFKA_PORT $(MAKE) --no-print-directory --keep-going -j $(LANES_$@)

# Much of the time goes to the compiler and the linter, so they skip debug information and
# collect less often. The tests keep the default collector, as users do.
ci soak compat: export GOFLAGS := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false
ci soak compat: export GOGC := 300
LANE_TESTFLAGS := -exec 'env -u GOGC'

# These brokers have too little work to repay the JVM's optimizing compiler.
$(LANES_ci) $(LANES_compat) soak-long: export WEIR_KAFKA_JVM := -Xms512m -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC

TOOL_PKGS = $(filter ./apps/weir/% ./bench/% ./streams/connect/%,$(KAFKA_PKGS))

# These drive tasks from one goroutine, through many seeded runs. The race detector would only slow them.
SEQUENTIAL := /topology/ktable /streams/streamstest /internal/testing/simulation /internal/testing/timetwin

ci-quick:
	$(MAKE) lint
	$(MAKE) test TESTFLAGS="$(LANE_TESTFLAGS) -p 1" PKGS="$(addprefix .,$(SEQUENTIAL))"
	$(MAKE) test TESTFLAGS="$(LANE_TESTFLAGS) -race -timeout 30m -p 2 -parallel 4" PKGS="$(filter-out $(addprefix %,$(SEQUENTIAL)),$(shell GOWORK="$(WORKSPACE)" go list $(ALL_PKGS)))"

ci-runtime:
	$(MAKE) integration TESTFLAGS="$(LANE_TESTFLAGS)" PKGS="$(filter-out $(TOOL_PKGS),$(KAFKA_PKGS))"

ci-tools:
	$(MAKE) integration TESTFLAGS="$(LANE_TESTFLAGS)" PKGS="$(TOOL_PKGS)"

# It leaves out the main job's tests that have one size.
soak-million:
	WEIR_TEST_CHILDREN=1000000 $(MAKE) integration TESTFLAGS="$(LANE_TESTFLAGS) -parallel 1 -skip 'Placed|UnreadRecords|OtherClusters|KillAndRestart|SecondInstance'" PKGS=./apps/parentchild/

soak-long:
	$(MAKE) integration TESTFLAGS="$(LANE_TESTFLAGS)" KAFKA_TESTS=TestSoak

# These tests start brokers of their own, and so would only repeat what `ci` does.
OWN_BROKERS := BrokersDefault|OtherClusters|KafkaWasRestored

# These need what the hosted policy forbids: a log cleaner that runs within moments,
# a message limit past 8 MiB, or throttled replicas.
FORBIDDEN_WHEN_HOSTED := Cleaner|CleanedAway|Compaction|ExistsCompacted|Giant|StartsOnceItsListIsDone

COMPAT = $(MAKE) integration WEIR_BROKERS= PKGS="./streams/ $(EXTERNAL)/tracing/ ./apps/parentchild/ ./streams/connect/postgres/"

compat-old:
	$(COMPAT) KAFKAFLAGS=--release=3.7.2 TESTFLAGS="$(LANE_TESTFLAGS) -skip '$(OWN_BROKERS)'"

compat-upgraded:
	$(COMPAT) KAFKAFLAGS=--features=3.9 TESTFLAGS="$(LANE_TESTFLAGS) -skip '$(OWN_BROKERS)'"

compat-hosted:
	$(COMPAT) KAFKAFLAGS=--policy=hosted TESTFLAGS="$(LANE_TESTFLAGS) -skip '$(OWN_BROKERS)|$(FORBIDDEN_WHEN_HOSTED)'"

$(LINTER):
	GOWORK=off GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
	mv bin/golangci-lint $@
