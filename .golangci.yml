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
          deny:
            - pkg: github.com/cockroachdb/pebble
              desc: only package state touches Pebble
        runtime:
          files: ["**/streams/*.go", "**/internal/{kafka,protocol,runtime}/**", "**/topology/**", "**/state/**", "**/serde/**", "!$test"]
          deny:
            - pkg: github.com/twmb/franz-go/pkg/kfake
              desc: a program that imports streams must not link a broker
            - pkg: github.com/weirstreams/weir/streams/embedded
              desc: a program that imports streams must not link a broker
            - pkg: github.com/jackc
              desc: a program that imports streams must not link a database driver
            - pkg: github.com/ClickHouse
              desc: a program that imports streams must not link a database driver
        # Imports run one way: programs, streams, topology, the engine, state, serde.
        below-programs:
          files: ["**/streams/**", "**/topology/**", "**/serde/**", "**/internal/{task,operator,plan,block}/*.go", "**/state/*.go", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/apps, desc: the library does not know its programs}
            - {pkg: github.com/weirstreams/weir/bench, desc: the library does not know its programs}
        below-streams:
          files: ["**/topology/**", "**/serde/**", "**/internal/{task,operator,plan,block}/*.go", "**/state/*.go", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/streams, desc: only programs import the runtime}
            - {pkg: github.com/twmb/franz-go/pkg/kgo, desc: only the runtime talks to Kafka}
        below-topology:
          files: ["**/serde/**", "**/internal/{task,operator,plan,block}/*.go", "**/state/*.go", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/topology, desc: the DSL is built on the engine}
        below-engine:
          files: ["**/serde/**", "**/state/*.go", "**/internal/block/*.go", "!$test"]
          deny:
            - {pkg: github.com/weirstreams/weir/internal/task, desc: the engine is built on stores and serdes}
            - {pkg: github.com/weirstreams/weir/internal/operator, desc: the engine is built on stores and serdes}
            - {pkg: github.com/weirstreams/weir/internal/plan, desc: the engine is built on stores and serdes}
        below-state:
          files: ["**/serde/**", "!$test", "!**/serdetest/**"]
          deny:
            - {pkg: github.com/weirstreams/weir/internal, desc: serdes stand alone}
        command:
          files: ["**/apps/weir/**", "!$test"]
          deny:
            - pkg: github.com/weirstreams/weir/internal
              desc: what the command lacks in the public packages, users lack too
        checker:
          files: ["**/internal/workload/**", "**/bench/internal/jobs/*.go", "!$test"]
          deny:
            - pkg: github.com/weirstreams/weir/topology
              desc: the checker must share no logic with what it checks
            - pkg: github.com/weirstreams/weir/streams
              desc: the checker must share no logic with what it checks
            - pkg: github.com/weirstreams/weir/state
              desc: the checker must share no logic with what it checks
            - pkg: github.com/weirstreams/weir/serde
              desc: the checker must share no logic with what it checks
    gocritic:
      enabled-checks: [initClause]
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofumpt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
