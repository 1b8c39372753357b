# `run` and `test` need only Go. `integration` starts Apache Kafka, for which it
# needs Java 17+ and Maven, unless WEIR_BROKERS names a cluster. It also needs Chromium,
# PostgreSQL's server, and Python with venv, through which it installs ClickHouse.
#
#   WEIR_BROKERS     host:port[,host:port] of a cluster to use instead
#   WEIR_REGISTRY    URL of a Schema Registry to use instead of the in-process one
#   WEIR_KAFKA_PORT  port of the broker that `integration` starts; default: a free one
#   WEIR_CHROMIUM    the browser for the status page's tests; default: chromium or Chrome on the PATH
#   WEIR_POSTGRES_BIN  the directory of pg_ctl; default: the PATH, or where Debian puts it
#   PKGS             packages to test or lint
#   TESTFLAGS        more flags for go test, such as -race or -v
#   BENCHFLAGS       more flags for bench and recovery; see go run ./bench --help
#   FAULTFLAGS       flags for faults, such as --seeds 7; see go run ./bench faults --help

PKGS ?= ./...

# What is tested is what ships, and all the targets share one build cache. Only the race detector needs cgo.
export CGO_ENABLED = $(if $(filter -race,$(TESTFLAGS)),1,0)

LINTER_VERSION := v2.15.0
LINTER := bin/golangci-lint-$(LINTER_VERSION)

# The cleaner wipes all of its buffer, 128 MiB by default, for each pass over a partition.
WITH_KAFKA = $(if $(WEIR_BROKERS),,scripts/kafka run log.cleaner.dedupe.buffer.size=16777216 --)
KAFKA_PKGS = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestKafka' .)))
HAVE_JAVA = $(shell "$${JAVA_HOME:+$$JAVA_HOME/bin/}javac" -version >/dev/null 2>&1 && command -v mvn)

.PHONY: run test integration lint bench recovery faults dist ci ci-busy ci-waiting

run:
	go run ./apps/parentchild

# Many tests wait for a broker's timers, so more run at once than there are cores. `lint` vets.
test:
	go test -vet=off -p $$(($$(getconf _NPROCESSORS_ONLN) + 2)) -parallel 8 $(TESTFLAGS) $(PKGS)

# One package at a time, since they share the broker and the cores. Never from
# the cache, which knows nothing of the cluster.
integration:
	$(WITH_KAFKA) go test -vet=off -tags integration -p 1 -count 1 -timeout 45m -run '^TestKafka' $(TESTFLAGS) $(PKGS:./...=$(KAFKA_PKGS))

lint: $(LINTER)
	go build $(PKGS)
	go vet -tags integration $(PKGS)
	$(LINTER) run $(PKGS)

# With --peer and no --brokers, bench starts and stops Apache Kafka itself.
# docs/benchmarks.md has the other measurements.
bench:
	$(if $(HAVE_JAVA),,@echo "No JDK with Maven here, so weir runs without the Kafka Streams peer.")
	go run ./bench $(if $(HAVE_JAVA),--peer) $(if $(WEIR_BROKERS),--brokers $(WEIR_BROKERS)) $(if $(WEIR_REGISTRY),--registry $(WEIR_REGISTRY)) $(BENCHFLAGS)

recovery:
	go run ./bench recovery --peer $(if $(WEIR_BROKERS),--brokers $(WEIR_BROKERS)) $(if $(WEIR_REGISTRY),--registry $(WEIR_REGISTRY)) $(BENCHFLAGS)

# Always on three brokers of its own, since it kills them.
faults:
	go run ./bench faults $(FAULTFLAGS)

dist:
	scripts/dist

# For `make -j2`: one lane keeps the cores busy, while the other mostly waits for its servers.
ci: ci-busy ci-waiting

# Half of the time goes to the compiler and the linter, so they skip debug information and
# collect less often. The tests keep the default collector, as users do.
ci-busy ci-waiting: export GOFLAGS := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false
ci-busy ci-waiting: export GOGC := 300
CI_TESTFLAGS := -exec 'env -u GOGC'

ci-busy:
	$(MAKE) lint
	$(MAKE) test TESTFLAGS="$(CI_TESTFLAGS) -race -timeout 30m -p 2 -parallel 4"
	$(MAKE) integration TESTFLAGS="$(CI_TESTFLAGS)" PKGS=./apps/parentchild/

# These brokers have too little work to repay the JVM's optimizing compiler.
ci-waiting: export WEIR_KAFKA_JVM := -Xms512m -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
ci-waiting:
	$(MAKE) integration TESTFLAGS="$(CI_TESTFLAGS)" PKGS="$(filter-out ./apps/parentchild/,$(KAFKA_PKGS))"

$(LINTER):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
	mv bin/golangci-lint $@
