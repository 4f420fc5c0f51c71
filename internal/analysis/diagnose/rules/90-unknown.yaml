# What no rule above fits still marks the likeliest line.

- kind: unknown
  role: hint
  match:
    - '(?:collect2: error: |collect2: )ld returned \d+ exit status'
    - 'linker command failed with exit code'
  summary: 'The link failed, and no rule knows why.'
  remedy: 'Read what the linker printed before this line.'

# A script's own complaint, known only by its phrasing.
- kind: dependency-version
  role: hint
  match:
    - '(?i)^\W*(?:\w*error|fatal)\b\W+.*(?:is too old|requires? at least .{0,20}\d|\d or (?:newer|later|higher|greater) is (?:required|needed))'
    - 'requires a different (?P<subject>Python): '
    - '(?i)^\W*\w*error\b\W+(?P<subject>[\w+.-]*\w) (?:version )?(?:>= ?)?\d[\d.]*\+? (?:is )?(?:required|needed)'
  summary: 'A dependency is there, but not in a version that will do: {message}.'
  remedy: 'Install or load a version that fits, and put it first on the search paths.'

- kind: dependency-missing
  role: hint
  match:
    - '(?i)^\W*(?:\w*error|fatal)\b\W+(?:cannot|could not|unable to) (?:find|locate) (?:the |an? )?(?P<subject>[\w+.-]*\w).*(?:install|librar|header|package)'
    - '(?i)^\W*(?:\w*error|fatal)\b\W+(?:the )?(?P<subject>[\w+.-]*\w) (?:library|libraries|headers?|package|installation) (?:was |were |is |could )?not (?:be )?(?:found|installed)'
    - '(?i)^\W*(?:(?:\w*error|fatal)\b\W+)?(?:cannot|could not|unable to) link (?:with|against) (?:the )?(?P<subject>[\w+.-]*\w)'
    - '(?i)^\W*(?:\w*error\b\W+)+[\w+.-]+ requires (?:an? )?(?P<subject>[\w+.-]*\w)(?: \w+)? (?:to (?:build|compile)|to be installed)'
    - '(?i)^\W*(?:\w*error|fatal)\b\W+(?:cannot|could not|unable to) (?:find|locate) (?:the )?(?P<subject>[a-z][\w+-]*)(?:\.?$| in (?:your |the )?\$?PATH)'
    - '^\W*(?i:\w*error|fatal)\b\W+(?i:the )?(?i:environment variable )?\$?(?P<subject>[A-Z][A-Z0-9_]*(?:ROOT|DIR|HOME|PATH|PREFIX)|NETCDF|HDF5)\b.{0,25} (?:not (?:been )?(?:set|defined)|must be (?:set|defined))'
    - '(?i)^\W*(?:(?:\w*error|fatal)\b\W+)?(?P<subject>[\w+.-]*\w) is (?:required|needed) (?:to|for) (?:build|compil|install)'
  unless: '(?i)warning|skipping|disabl|optional|doc'
  summary: 'A dependency was not found: {message}.'
  remedy: 'Install {subject} with its development files, or tell the build where it is.'

- kind: unknown
  role: hint
  match: '(?:ERROR|WARNING): (?P<message>(?P<subject>\w+Sanitizer): .*)'
  summary: 'A sanitizer has stopped a program: {message}.'
  remedy: 'Read the stack that follows, down to the first frame in the project.'

- kind: unknown
  role: hint
  match:
    - '(?i)(?:^|[\s:*-])(?:fatal|error)(?: error)?\s*[:!-]'
    - '^[\w.]*(?:Error|Exception): '
    - ' at \S+ line \d+(?:, <\w+> (?:line|chunk) \d+)?\.$'
    - '^(?:autoreconf|aclocal|automake|autoconf|libtoolize)\S*: .*(?:is required|cannot|no input file)'
    - '(?i)syntax error|Segmentation fault|Bus error|Floating point exception|Illegal instruction|Assertion .* failed|No such file or directory$'
    - '\bld(?:\.\w+)?: .*(?:failed|cannot|error)'
    - 'file not recognized'
    - '^libtool: .*can ?not '
  unless: '(?i)warning:|deprecated|uninitialized value|Unescaped left brace|used only once|^(?:PASS|ok )|error\s*:\s*0\b|^rm: |^Traceback'
  summary: 'No rule knows this message: {message}.'
  remedy: 'Read the log around this line. With V=1 or VERBOSE=1, make prints the command that failed.'

- kind: unknown
  role: hint
  match: '\d+ out of \d+ hunks? FAILED|^Hunk #\d+ FAILED|patch does not apply|^Reversed \(or previously applied\) patch'
  summary: 'A patch does not apply: {message}.'
  remedy: 'Use the version of the source that the patch is for, or bring the patch up to date.'

- kind: unknown
  role: hint
  match: 'configure: WARNING: (?P<message>.*\w.*)'
  summary: 'configure gave up after this warning: {message}.'
  remedy: 'Read the lines that follow it, and the end of the tests in config.log.'
