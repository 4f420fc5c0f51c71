version: "2"

run:
  build-tags: [compat]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        server:
          files: ["${base-path}/server/**"]
          deny:
            - {pkg: github.com/kiln/kiln/agent, desc: coordinator and agent share only proto and internal}
            - {pkg: github.com/kiln/kiln/cli, desc: the command line depends on the daemons}
        agent:
          files: ["${base-path}/agent/**"]
          deny:
            - {pkg: github.com/kiln/kiln/server, desc: coordinator and agent share only proto and internal}
            - {pkg: github.com/kiln/kiln/cli, desc: the command line depends on the daemons}
        libraries:
          files: ["${base-path}/internal/**", "${base-path}/proto/**"]
          deny:
            - {pkg: github.com/kiln/kiln/server, desc: a shared library belongs to no side}
            - {pkg: github.com/kiln/kiln/agent, desc: a shared library belongs to no side}
            - {pkg: github.com/kiln/kiln/cli, desc: a shared library belongs to no side}
        client:
          files:
            - "${base-path}/cli/**"
            - "!**/cli/internal/cmd/daemon/**"
            - "!**/cli/internal/cmd/admin/offline_linux.go"
          deny:
            - {pkg: github.com/kiln/kiln/server, desc: only commands that start a daemon or work on its data may; the rest use the API}
            - {pkg: github.com/kiln/kiln/agent, desc: only commands that start a daemon or inspect this machine may}
        commands:
          files: ["${base-path}/cli/internal/**"]
          deny:
            - {pkg: github.com/kiln/kiln/cli/internal/cmd/, desc: only package cli joins the commands; move shared code beside cmd}
        farm:
          files: ["**/server/internal/farm/**", "!$test"]
          deny:
            - {pkg: github.com/kiln/kiln/server/internal/intake, desc: the state machine knows none of its callers}
            - {pkg: github.com/kiln/kiln/server/internal/results, desc: the state machine knows none of its callers}
            - {pkg: github.com/kiln/kiln/server/internal/catalog, desc: the state machine knows none of its callers}
        decisions:
          files: ["**/server/internal/schedule/**", "**/server/internal/pools/**"]
          deny:
            - {pkg: github.com/kiln/kiln/server/internal/store, desc: these packages only decide; farm stores what they decide}
        lowest:
          files: ["${base-path}/internal/cas/**"]
          deny:
            - {pkg: github.com/kiln/kiln/internal/vcs, desc: trees and blobs know nothing of git}
            - {pkg: github.com/kiln/kiln/internal/analysis, desc: trees and blobs know nothing of builds}
        harnesses:
          files: ["$all", "!$test", "!${base-path}/test/**"]
          deny:
            - {pkg: github.com/kiln/kiln/test/, desc: only tests may use the harnesses and stand-ins}
        store:
          files: ["$all", "!**/server/internal/store/**"]
          deny:
            - {pkg: go.etcd.io/bbolt, desc: only package store knows the database}
        processes:
          files: ["${base-path}/agent/**", "!**/agent/internal/sandbox/**", "!**/agent/internal/probe/**", "!**/agent/slurm/**", "!$test"]
          deny:
            - {pkg: os/exec, desc: only package sandbox starts a job's processes}
    errcheck:
      exclude-functions: [(io.ReadCloser).Close, (io.Closer).Close]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    gosec:
      excludes:
        - G115 # Sizes and counts cross between int and protobuf's types all the time, well within range.
        - G122 # Workspaces are walked only while no process of their job is alive.
        - G204 # Running the user's commands is the product.
        - G301 # Trees get the modes that a checkout would: the umask decides.
        - G302
        - G306
        - G304 # So is opening the user's files.
        - G702
        - G703
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kiln/kiln]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
