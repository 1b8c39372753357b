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
          files: ["**/streams/*.go", "**/streams/internal/**", "**/topology/**", "**/state/**", "**/serde/**", "!$test"]
          deny:
            - pkg: github.com/twmb/franz-go/pkg/kfake
              desc: a program that imports streams must not link a broker
            - pkg: github.com/weirstreams/weir/streams/embedded
              desc: a program that imports streams must not link a broker
            - pkg: github.com/jackc
              desc: a program that imports streams must not link a database driver
            - pkg: github.com/ClickHouse
              desc: a program that imports streams must not link a database driver
        command:
          files: ["**/apps/weir/**", "!$test"]
          deny:
            - pkg: github.com/weirstreams/weir/internal
              desc: what the command lacks in the public packages, users lack too
        checker:
          files: ["**/internal/workload/**", "**/bench/jobs/*.go", "!$test"]
          deny:
            - pkg: github.com/weirstreams/weir/topology
              desc: the checker must share no logic with what it checks
            - pkg: github.com/weirstreams/weir/streams
              desc: the checker must share no logic with what it checks
            - pkg: github.com/weirstreams/weir/state
              desc: the checker must share no logic with what it checks
            - pkg: github.com/weirstreams/weir/serde
              desc: the checker must share no logic with what it checks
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
