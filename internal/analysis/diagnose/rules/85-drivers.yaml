# What a compiler's driver says of its command line, in words that no earlier rule knows.

- kind: compiler-flag-unsupported
  match:
    - '^\S*(?:cc|cc1|cc1plus|f951|lto1|g\+\+|c\+\+|gfortran|clang|clang\+\+|flang|icx|icpx|ifx|ifort|icpc)(?:-new)?(?:-[\d.]+)?: (?:fatal )?(?:error|Error|Fatal Error|sorry, unimplemented): (?:.*?[ ''])??(?P<subject>--?[A-Za-z][\w=+,.-]*)'
    - 'is not configured to support ''?(?P<subject>[\w-]+)''? as|OpenMP target is invalid: ''(?P<subject>[^'']+)|(?P<subject>LTO) support has not been enabled in this configuration'
    - '-(?:Fatal|Error)-(?:The |.*?(?:flag|[Ss]witch|option) )(?P<subject>-\w+)'
    - 'Fatal error: invalid (?P<subject>-m\w+)= option|\bld(?:\.\w+)?: (?:unsupported option: (?P<subject>.+)|(?P<subject>-\S+) (?:not supported|and \S+ (?:may not be used together|are incompatible))|(?:bad|invalid) (?P<subject>--?[\w-]+) option)'
    - 'linker was not configured to use (?P<subject>sysroot)|nvcc fatal +: (?:A single input file is required|Don''t know what to do with ''(?P<subject>[^'']+))'
    - '^\S*(?:cc|CC|ld|ar|as|f77|f90|f95): illegal option (?:-- )?(?P<subject>\S+)'
  unless: '(?i)command failed|no such file|use -v |no input files|cannot specify .-o|not found'
  explains: [compiler-unusable]
  summary: 'The compiler or linker does not take its options as they are: {message}.'
  remedy: 'Correct {subject} in the flags; or use a compiler, version and architecture that takes it.'

- kind: compiler-unusable
  role: hint
  match: 'libtool: +(?:compile: |link: |error: )unrecogni[sz]ed option:? ''-[cDIoOg]'
  subject: 'compiler'
  summary: 'libtool was given options but no compiler: {message}.'
  remedy: 'Install the compiler of this language, or set CC, CXX or FC, and configure again.'
