- kind: compiler-flag-unsupported
  match: 'nvcc fatal +: Unknown option ''(?P<subject>-?(?:[fWm]|pthread|rdynamic|pedantic)[^'']*)'
  explains: [compiler-unusable]
  summary: 'nvcc does not take the option {subject}, which looks like one of the host compiler''s.'
  remedy: 'Pass it on with -Xcompiler {subject} (for the linker, -Xlinker), or keep the host''s flags out of nvcc''s.'

- kind: compiler-flag-unsupported
  match: 'nvcc fatal +: redefinition of argument ''(?P<subject>[^'']+)'
  explains: [compiler-unusable, make-rule-missing]
  summary: 'nvcc was given the option {subject} twice.'
  remedy: 'Give it only once. The build system may add one of its own, as CMake does for CMAKE_CUDA_STANDARD and from the host''s flags.'

- kind: compiler-flag-unsupported
  match:
    - '(?:error|Error): unrecogni[sz]ed (?:command[- ]line )?option ["''](?P<subject>[^"'']+)'
    - 'error: unrecognized (?:argument in option|debug output level|argument to .* option:) ''?(?P<subject>[^''\s]+)'
    - 'error: unknown (?:argument|warning option):? ''(?P<subject>[^'']+)'
    - 'error: unsupported (?:option|argument ''[^'']*'' to option) ''(?P<subject>[^'']+)'
    - 'error: (?:the clang compiler does not support|optimization flag|argument unused during compilation:) ''(?P<subject>[^'']+)'
    - 'error: unknown target CPU ''(?P<subject>[^'']+)'
    - 'error: invalid (?:integral )?value ''[^'']*'' in ''(?P<subject>-[^'']+)'
    - 'error: ''?(?P<subject>-W[^\s'':]+)''?: [Nn]o option '
    - 'error: command[- ]line option ''(?P<subject>[^'']+)'' is valid for'
    - '-Error-Unknown switch: (?P<subject>\S+)|-Error-Switch (?P<subject>\S+) (?:with|has) '
    - '(?:nvcc|ptxas|nvlink) fatal +: Unknown option ''(?P<subject>[^'']+)'
    - 'nvcc fatal +: Value ''(?P<subject>[^'']+)'' is not defined for option'
    - 'command line error.*?: .*?(?:option|argument).*?''(?P<subject>-[^'']+)'
    - '\b(?:ld(?:\.\w+)?|as): (?:error: )?(?:unrecognized|unknown|invalid) (?:option|argument|-z value):? (?:-- )?''?(?P<subject>[^''\s]+)'
    - '\bld(?:\.\w+)?: (?P<subject>-\S+): unknown option|unrecognised emulation mode: (?P<subject>\S{1,4})$'
    - '1501-\d+ \([SU]\) .*?(?:option|Option) (?P<subject>\S+)'
    - 'ERROR in command line.*?(?P<subject>-[A-Za-z][\w=-]*)'
    - '[Ee]rror: unrecognized option (?P<subject>-\S+)|Error: unknown (?:architecture|cpu) .(?P<subject>[\w.+-]+)'
    - '(?:error|unimplemented): ''?(?P<subject>-[fmg][\w=+-]+)''? (?:is )?not (?:supported|implemented|compatible)'
    - 'error: (?:invalid (?:linker name in )?argument|option) ''(?P<subject>[^'']+)''(?:$| not allowed with| cannot be specified on this target)'
    - 'error: (?:missing argument to|unknown -Werror warning specifier:) ''(?P<subject>-[^'']+)'
    - 'nvcc fatal +: ''(?P<subject>[^'']+)'': expected a number'
    - '-Fatal-Switch (?P<subject>\S+)|\bld: unknown options: (?P<subject>\S+)'
    - '\bld(?:\.\w+)?: (?P<subject>-\w+) may not be used without'
    - 'nvcc fatal +: (?:Cannot compile in the (?P<subject>32-bit) mode|(?P<subject>32.bit) compilation is (?:only|no longer) supported)'
    - 'error: unrecognized command[- ]line option (?P<subject>-\S+)|error: invalid option (?:argument )?''(?P<subject>[^'']+)'
    - '(?:cc1\w*|f951): (?:[Ii]nvalid|[Uu]nrecognized) option ''(?P<subject>[^'']+)'
    - 'error: (?:switch )?''?(?P<subject>-m[\w=.+-]+)''? (?:conflicts with|requires) ''?-m'
    - 'error: unknown (?:cpu|architecture|processor) ''?(?P<subject>[\w.+-]+)''? (?:for|in) ''?-m'
    - 'error: (?:invalid arch name|unrecognized -std option:) ''?(?P<subject>[^''\s]+)|(?:cc1\w*|f951): error: ''(?P<subject>-[^'']+)'' is not valid'
    - 'error: CPU you selected does not support (?P<subject>\S+) instruction set|(?P<subject>\d\d-bit) mode not compiled in'
    - '^Option error: Unrecognised option (?P<subject>\S+)'
  explains: [compiler-unusable, make-rule-missing]
  summary: &flag-summary 'The compiler or linker does not take the option {subject}: {message}.'
  remedy: &flag-remedy 'Remove {subject} from the flags, or have configure test for it; or use a compiler, version and architecture that has it.'

- kind: compiler-flag-unsupported
  match:
    - 'bad value \(?''?(?P<value>[^\s'')]+)''?\)? for ''?(?P<option>-m\w+)'
    - '(?:unknown value|invalid feature modifier.* in) ''(?P<value>[^'']+)'' for ''?(?P<option>-m\w+)'
  subject: '{option}={value}'
  explains: [compiler-unusable]
  summary: *flag-summary
  remedy: *flag-remedy

- kind: compiler-flag-unsupported
  match: 'error: language (?P<language>\S+) not recognized'
  subject: '-x{language}'
  explains: [compiler-unusable]
  summary: *flag-summary
  remedy: *flag-remedy

# Intel's compilers pass over such an option, and then take its value for a file.
- kind: compiler-flag-unsupported
  role: hint
  match: 'command line warning #10006: ignoring unknown option ''(?P<subject>-(?:rpath|soname|Xlinker|isystem|version-script))'
  explains: [make-rule-missing, library-missing]
  summary: 'The compiler was given {subject} as an option of its own, and took the value for a file.'
  remedy: 'An option of the linker must come after -Wl, and libtool leaves that out for a compiler that it does not know. Use a newer libtool, or set wl="-Wl," for this language in the generated libtool script.'

- kind: compiler-flag-unsupported
  match: 'libtool: .*(?:require no space between ''(?P<subject>-[LR])'' and|need path for ''(?P<subject>-[LR])'')'
  summary: 'The link line has {subject} with no directory after it: {message}.'
  remedy: 'A variable that should hold a directory is empty. Find it with make V=1, and give configure that directory, as with its --with option.'

# Before version 4.6 the driver said this without a severity, and often went on.
- kind: compiler-flag-unsupported
  role: hint
  match: '^\S*(?:gcc|g\+\+|gfortran|cc): unrecognized option ''(?P<subject>[^'']+)'
  summary: *flag-summary
  remedy: *flag-remedy

- kind: compiler-flag-unsupported
  match: 'invalid feature modifier .*in ''(?P<subject>-m[^'']+)'
  summary: *flag-summary
  remedy: *flag-remedy
