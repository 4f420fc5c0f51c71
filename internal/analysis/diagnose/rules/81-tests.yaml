- kind: test-failure
  role: fatal
  match:
    - '^(?:FAIL|XPASS): (?P<subject>[^\s:]+)(?: \d+\b.*| - .*| \(exit.*| \([\w.]+\))?$'
    - '^ERROR: (?P<subject>[\w./-]+)(?: - (?:missing test plan|too (?:few|many) tests|exited with status|Bail out).*)$'
    - '^ERROR: (?P<subject>[\w./-]*\w)$'
    - 'Test +#\d+: (?P<subject>.+?) \.* ?(?:[A-Za-z ]+)?\*\*\*(?:Failed|Exception|Timeout|Not Run)'
    - '^\d+ - (?P<subject>.+?) \((?:Failed|SEGFAULT|Timeout|Subprocess (?:aborted|killed|terminated)|Child aborted|Not Run|ILLEGAL|OTHER_FAULT|NUMERICAL|BAD_COMMAND|Bus error|SIGTRAP)\)'
    - '^\d+/\d+ (?:\S+ / )?(?P<subject>\S.*?) +(?:FAIL|TIMEOUT|ERROR|UNEXPECTEDPASS) +[\d.]+ ?s'
    - '^\[  FAILED  \] (?P<subject>[\w/]+\.[\w/]+)'
    - '^(?P<subject>\S.*?) +FAILED \(\S+\.at:\d+\)'
    - '^FAILED (?P<subject>\S+::\S+)'
    - '^--- FAIL: (?P<subject>\S+)|^test (?P<subject>\S+) \.\.\. FAILED|^FAIL: \S+ :: (?P<subject>\S+)|^FAIL: (?P<subject>\S+/\S+) .*(?:execution test|test for excess errors)'
    - '^(?P<subject>\S+\.t) \.+ (?:Dubious, test returned|Failed \d+/\d+ subtests)'
  unless: '\*\*\*Not Run \(Disabled\)'
  summary: 'The test {subject} failed.'
  remedy: 'Read its output ({subject}.log or test-suite.log, ctest --output-on-failure, meson-logs/testlog.txt), and run it by itself.'

- kind: test-failure
  role: hint
  match:
    - '^# (?:FAIL|ERROR|XPASS): +[1-9]'
    - '^[1-9]\d* of \d+ tests? (?:failed|did not behave)'
    - '% tests passed, [1-9]\d* tests failed'
    - '^ERROR: (?:All )?\d+ tests? (?:was|were) run'
    - '^Testing .*(?:\*FAILED\*|Command terminated by signal)'
    - '^not ok +\S'
    - '^FAILED: [1-9]\d* (?:of|out of) \d+ tests|(?:^|\t)[1-9]\d* tests? failed\b|^Possible (?:error running|problem with) .* with \d+ MPI'
    - '^(?:\*\*\* )?(?:[Tt]est(?:ing|s)?|TEST|Routine)\b.*\bFAILED\b'
    - '^TEST \d+/\d+ \S+ \[(?:FAIL|SIGNAL)'
    - '^\*{3,}.* (?:FAILED ON CALL NUMBER|FAILED THE TESTS|FATAL ERROR - (?:COMPUTED RESULT|TESTS ABANDONED|PARAMETER NUMBER))'
    - '^FAILED \((?:failures|errors)='
    - '^=+ [1-9]\d* failed\b|^[\w./-]+(?::| \.{2,}) \[?FAILED\]?$'
    - '^\S+:\d+: FAILED:$|^test cases: .* [1-9]\d* failed|^\*\*\* \d+ failures? (?:is|are) detected|^# of unexpected failures'
    - '^(?:[Tt]ests?|TESTS?)(?: \S+)? [Ff]ailed\b|^Result: FAIL|^Failed \d+/\d+ test|^(?:[Ss]ome|\d+) tests? (?:FAILED|failed)'
  unless: '# (?:TODO|SKIP)|\b0 FAILED|(?i)FAILED\W+0\b|expected'
  subject: tests
  summary: 'Tests failed: {message}.'
  remedy: 'Read test-suite.log, or run ctest --output-on-failure.'
