# The files are tried in the order of their names, and the first rule that matches wins.
# docs/diagnosis.md describes the keys.

# make -i ignores even this.
- kind: interrupted
  role: vague
  match:
    - 'make(?:\[\d+\])?: (?:\*\*\* )?\[[^\]]+\] (?P<subject>Interrupt|Terminated|Hangup)\b'
    - '^ninja: build stopped: interrupted by user|^KeyboardInterrupt$|^==> Error: Keyboard interrupt'
    - '^(?:##\[error\]|Error: )The (?:operation was canceled|runner has received a shutdown signal)'
    - 'CANCELLED AT \S+ (?:DUE TO (?:PREEMPTION|NODE FAILURE).*)?\*\*\*'
  subject: signal
  summary: 'The build was interrupted from outside: {message}.'
  remedy: 'Nothing here points at the code. Find out what sent the signal, such as a user, a closed terminal or a scheduler, and build again.'

- role: ignored
  match:
    - 'make(?:\[\d+\])?: \[(?:\S+: )?(?P<target>[^\]]+)\] .*\(ignored\)$'
    - 'make(?:\[\d+\])?: .*\(ignored\)$'
    - '^\*\*\* Error code \d+ \(ignored\)'
    - '^configure: WARNING: \S+ distribution did not configure successfully'

- role: resume
  match:
    - '^configure: creating \./config\.status'
    - '^-- Configuring done' # After errors of its next stage, CMake still says that it has written the build files.
    - '^Build targets in project: '
    - '^success!$|^building ''\S+'' (?:dylib library|executable)$'
    - '^# FAIL: +0$|^All \d+ tests (?:passed|behaved)|^Fail: +0$'
    - '^Finished: SUCCESS|^Job succeeded'
    - '^(?:SKIP|XFAIL|PASS) \S+ \(exit status: '

- role: resume
  match: '^100% tests passed'
  explains: test-failure

# Another command of the pipeline has failed.
- role: noise
  in: compiler
  match: 'writing output to .*: Broken pipe'

- role: noise
  match:
    - '(?i)fatal: (?:not a git repository|not a valid object name|no names found|no tag exactly matches|no tags can describe|cannot describe|ambiguous argument .HEAD|bad revision .HEAD|needed a single revision)'
    - 'ERROR: ld\.so: object .* cannot be preloaded'
    - '^(?:XFAIL|SKIP): '
    - '^error: (?:subprocess-exited-with-error|failed-wheel-build|metadata-generation-failed|legacy-install-failure)'
    - '^# (?:ERROR|XPASS): +0$'
    - 'the following warnings|warning: setlocale|no version information available'
    - 'ldconfig: (?:Can''t create temporary cache|Cannot |.* is not a symbolic link)'
    - 'relocation truncated to fit: \w+ against undefined symbol'
    - 'libtool: +(?:link: |install: )?warning: .*(?:has not been installed|remember to run|relinking)'
