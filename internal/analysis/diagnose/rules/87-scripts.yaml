# The words of build scripts, package managers and module systems, and of a configure that autoconf did not make.

- kind: compiler-unusable
  role: fatal
  match:
    - 'Compiler error reporting is too harsh|(?P<subject>\S+) is unable to create an executable file|"(?P<subject>[^"]+)" either does not exist or does not work'
    - '(?i)^\W*(?:error\W+)?(?:missing or broken|no (?:working|usable|suitable|acceptable)|(?:cannot|could not|unable to) find (?:an? )?(?:appropriate|working|suitable|usable)) (?P<subject>\S+ compiler)'
    - '^Cannot find an? (?P<subject>C\S* compiler) that supports|(?P<subject>C\S* compiler) (?:test failed|is not working)'
  summary: 'There is no compiler that can build and run a test program: {message}.'
  remedy: 'Check CC, CXX, FC and their flags by compiling an empty program by hand; install the compiler or load its module.'

- kind: compiler-unusable
  role: hint
  match:
    - '^(?P<subject>[^\s:]+): unknown (?:C |C\+\+ |Fortran )?compiler$'
    - '(?i)\b(?:this|your) (?P<subject>(?:\S+ )?compiler) is (?:not supported|unsupported)'
  unless: '(?i)warning|assuming|continuing'
  summary: 'The build refuses this compiler: {message}.'
  remedy: 'Set CC, CXX or FC to a compiler and version that the project supports, and check that it runs.'

- kind: dependency-version
  role: hint
  match:
    - '(?P<subject>Perl) v?[\d.]+ required--this is only|(?P<subject>\S+) version [\d._]+ required--this is only'
    - 'requires (?P<subject>rustc) [\d.]+ or newer|compiled by a more recent version of the (?P<subject>Java) Runtime'
    - '(?P<subject>ninja) version \(\S+\) incompatible with build file'
    - '(?P<subject>HDF5) library version mismatched error'
    - 'critical programs are missing or too old: ?(?P<subject>\S*)'
  summary: 'A dependency is there, but not in a version that will do: {message}.'
  remedy: 'Install or load a version that fits, and put it first on the search paths.'

- kind: dependency-missing
  role: vague
  match:
    - 'The following module\(s\) are unknown: "(?P<subject>[^"]+)|Unable to locate a modulefile for .(?P<subject>[\w./+-]+)'
  summary: 'There is no module {subject}.'
  remedy: 'Find its name with module avail or module spider. On a farm, ask for a node that has it, as by a label.'

- kind: dependency-missing
  role: vague
  match:
    - '^error: the module "(?P<subject>[^"]+)" did not load'
    - 'Lmod has detected the following error: +(?:Cannot load module|These module\(s\).* cannot be loaded as requested:) "(?P<subject>[^"]+)'
  summary: 'The module {subject} did not load.'
  remedy: 'Load what it needs before it, and nothing that conflicts with it. module show {subject} says which those are.'

- kind: dependency-missing
  role: vague
  match:
    - 'Missing (?:modules for )?dependencies(?: \(.*\))?: (?P<subject>[^\s,]+)'
    - 'ERROR: dependenc(?:y|ies) ''(?P<subject>[^'']+)''.* not available for package|Configuration failed (?:because (?P<subject>\S+) was not found|to find (?:the )?(?P<subject>\S+))'
    - 'ERROR: User requested feature (?P<subject>\S+)|^(?P<subject>\S+) not found or too old'
  summary: 'A dependency was not found: {message}.'
  remedy: 'Install {subject} with its development files, or tell the build where it is.'

- kind: dependency-missing
  role: hint
  match:
    - 'Depends: (?P<subject>\S+) .*but it is not (?:installable|going to be installed)|nothing provides (?P<subject>\S+)'
    - '^No environment variable (?P<subject>\w+) set'
    - '(?i)^\W*(?:error\W+)?(?:failed|unable) to (?:compile|link|build) an? (?P<subject>[A-Z]\w+) test program'
    - '(?i)^\W*(?:(?:[\w.]*error|fatal)\b\W+)+(?:no|missing) (?P<subject>[\w+./-]*\w) (?:librar(?:y|ies)|headers?|installation|package|development \w+)\b'
    - '(?i)^\W*(?:(?:[\w.]*error|fatal)\b\W+)+(?:cannot|can''t|unable to|failed to) (?:compile|link|load dependency|find) (?P<subject>MPI|HDF5|CUDA|BLAS|LAPACK|NetCDF|Rust)\b'
    - '(?i)^\W*(?:(?:[\w.]*error|fatal)\b\W+)+(?P<subject>[\w+.-]*\w)(?: \S+)? (?:must be installed|is not installed|is required to (?:build|compile))'
    - '(?i)^\W*(?:(?:[\w.]*error|fatal)\b\W+)+.*(?:please install|make sure) (?:that )?(?:the )?(?P<subject>[\w+.-]*\w)(?: \w+)?(?: is installed|\W*$)'
  unless: '(?i)warning|skipping|disabl|optional|install (?:it|them|one)\b'
  summary: 'A dependency was not found: {message}.'
  remedy: 'Install {subject} with its development files, or tell the build where it is.'
