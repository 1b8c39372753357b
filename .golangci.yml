version: "2"

run:
  build-tags: [integration]
  tests: true
  # Several checkouts or editors may lint at once.
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        pebble:
          files: ["$all", "!**/state/**"]
          deny: [{pkg: github.com/cockroachdb/pebble, desc: only package state touches Pebble}]
        library:
          files: ["**/{streams,topology,state,serde}/**", "**/internal/{runtime,protocol,kafka,operator,plan,task,block,avrowire}/**", "!**/serdetest/**", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/apps, desc: the library does not know its programs}
            - {pkg: github.com/weirstreams/weir/bench, desc: the library does not know its programs}
            - {pkg: github.com/weirstreams/weir/internal/testing, desc: only tests use the scaffolding}
        light:
          files: ["**/streams/*.go", "**/{topology,state,serde}/**", "**/internal/{runtime,protocol,kafka}/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go/pkg/kfake, desc: a program that imports streams must not link a broker}
            - {pkg: github.com/weirstreams/weir/streams/embedded, desc: a program that imports streams must not link a broker}
            - {pkg: github.com/jackc, desc: a program that imports streams must not link a database driver}
            - {pkg: github.com/ClickHouse, desc: a program that imports streams must not link a database driver}
        # Imports run one way: programs, streams, runtime, protocol, topology, the engine, state, serde.
        below-runtime:
          files: ["**/{topology,state,serde}/**", "**/internal/{protocol,operator,plan,task,block,avrowire}/**", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/streams, desc: only programs import streams}
            - {pkg: github.com/weirstreams/weir/internal/runtime, desc: only streams imports the runtime}
            - {pkg: github.com/weirstreams/weir/internal/kafka, desc: only the runtime talks to Kafka}
            - {pkg: github.com/twmb/franz-go/pkg/kgo, desc: only the runtime talks to Kafka}
            - {pkg: github.com/twmb/franz-go/pkg/kadm, desc: only the runtime talks to Kafka}
        below-protocol:
          files: ["**/{topology,state}/**", "**/internal/{operator,plan,task,block}/**", "!$test"]
          deny: [{pkg: github.com/weirstreams/weir/internal/protocol, desc: a task knows nothing of commits}]
        below-topology:
          files: ["**/internal/{operator,plan,task,block}/**", "!$test"]
          deny: [{pkg: github.com/weirstreams/weir/topology, desc: the DSL is built on the engine}]
        protocol:
          files: ["**/internal/protocol/**", "!$test"]
          deny:
            - {pkg: net, desc: the state machine has no I/O}
            - {pkg: os, desc: the state machine has no I/O}
            - {pkg: sync, desc: one goroutine drives the state machine}
        shared:
          files: ["**/serde/**", "**/state/**", "**/internal/{avrowire,block}/**", "**/internal/kafka/*.go", "!**/serdetest/**", "!$test"]
          list-mode: lax
          allow: [github.com/weirstreams/weir/internal/avrowire, github.com/weirstreams/weir/internal/block, github.com/weirstreams/weir/internal/statehook, github.com/weirstreams/weir/internal/shell, github.com/weirstreams/weir/internal/kafka/acl, github.com/weirstreams/weir/internal/kafka/retry]
          deny:
            - {pkg: github.com/weirstreams/weir/internal, desc: this code knows nothing of plans and tasks}
            - {pkg: github.com/weirstreams/weir/topology, desc: this code knows nothing of plans and tasks}
            - {pkg: github.com/weirstreams/weir/state, desc: this code knows nothing of stores}
        command:
          files: ["**/apps/weir/**", "!$test"]
          list-mode: lax
          allow: [github.com/weirstreams/weir/internal/avrowire, github.com/weirstreams/weir/internal/kafka$, github.com/weirstreams/weir/internal/kafka/retry, github.com/weirstreams/weir/internal/suggest]
          deny: [{pkg: github.com/weirstreams/weir/internal, desc: "what the command lacks in the public packages, users lack too"}]
        verify:
          files: ["**/apps/weir/internal/verify/**", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/apps/weir/internal/nest, desc: the checker must share no logic with what it checks}
            - {pkg: github.com/weirstreams/weir/topology, desc: the checker must share no logic with what it checks}
        checker:
          files: ["**/bench/workload/**", "**/bench/internal/kafkaio/**", "**/bench/internal/findings/**", "**/bench/internal/jobs/*.go", "**/bench/internal/nexmark/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/weirstreams/weir/bench, github.com/weirstreams/weir/apps/parentchild/schemas]
          deny: [{pkg: github.com/weirstreams/weir/, desc: the checker must share no logic with what it checks}]
    forbidigo:
      forbid: [{pattern: '^kgo\.NewClient$', msg: "use kafka.NewClient, as clients share the user's options"}]
    gocritic:
      enabled-checks: [initClause]
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules: [{linters: [forbidigo], path: '_test\.go$|^bench/|^internal/testing/'}]

formatters:
  enable: [gofumpt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
