- kind: libtool-stale-path
  match:
    - '''(?P<subject>[^'']+\.la)'' is not a valid libtool archive'
    - 'cannot find the library ''(?P<subject>[^'']+\.la)'''
    - 'No rule to make target ''(?P<subject>/(?:[^''.]|\.[^.])*/lib(?:64)?/[^''/]+\.la)'', needed by'
  explains: libtool-stale-path
  summary: &la-summary 'libtool cannot use {subject}: an installed .la file names a path that does not exist here.'
  remedy: &la-remedy 'Find the .la files that name it (grep -l in the lib directories on the link line), and correct them with kiln doctor --fix or delete them. Then run make clean.'

- kind: libtool-stale-path
  role: hint
  match:
    - '(?:sed: can''t read|grep:) (?P<subject>/\S+\.la): No such file'
    - 'libtool: .*cannot determine absolute directory name of ''(?P<subject>[^'']+)'
    - 'libtool: (?:line )?\d+: cd: (?:can''t cd to )?(?P<subject>/[^\s:]+)'
  summary: *la-summary
  remedy: *la-remedy

- kind: libtool-stale-path
  role: hint
  match: 'warning: (?:library )?''(?P<subject>(?P<key>[^'']+)\.la)'' (?:was|seems to be) moved'
  explains: library-missing
  summary: '{subject} says that it is installed elsewhere, and libtool looks for the library there.'
  remedy: *la-remedy

- kind: wrong-architecture
  role: hint
  match: 'skipping incompatible (?P<subject>\S+) (?:when|while) searching for (?:-l)?(?P<key>\S+?)(?:\.(?:so|a)[.\d]*)?$'
  explains: [library-missing, compiler-unusable]
  summary: 'The only {subject} that the linker found is for another architecture or word size.'
  remedy: &right-arch 'Check {subject} with file(1). Use the one built for the target, and run make clean if the tree was built elsewhere before.'

- kind: wrong-architecture
  match:
    - '(?P<subject>[^\s:]+): (?:error adding symbols|could not read symbols|file not recognized): [Ff]ile (?:in wrong format|format not recognized)'
    - '(?P<subject>[^\s:]+\.(?:so|a|o)[.\d]*): file format not recognized; treating as linker script'
    - 'nvlink fatal +: Input file .(?P<subject>[^\s\'']+). (?:arch|abi|size) does not match'
    - '(?P<subject>[^\s:]+): [Rr]elocations in generic ELF'
    - 'architecture of input file ''(?P<subject>[^'']+)'' is incompatible'
    - 'error: (?P<subject>[^\s''-]\S*) is incompatible with '
    - '(?P<subject>[^\s:]+): (?:incompatible target|unsupported ELF machine number|compiled for a (?:big|little) endian|file class ELFCLASS\d+ incompatible)'
    - '(?P<subject>[^\s:]+): (?:wrong ELF class|ELF file data encoding not)'
    - 'Unable to recogni[sz]e the (?:format|architecture) of the input file ''(?P<subject>[^'']+)'
    - '(?P<subject>[^\s:]+): ABI version \d is not compatible with|(?P<subject>[^\s:]+) uses VFP register arguments|failed to merge target specific data of file (?P<subject>\S+)'
    - '(?P<subject>[^\s:]+): (?:endianness incompatible with|ABI is incompatible with|incompatible file type|invalid ELF class)'
    - 'relocatable linking with relocations from format \S+ \((?P<subject>\S+)\) to format|(?P<subject>[^\s:]+): (?:Invalid ELF image for this architecture|file class \w+ incompatible with)'
    - '^\S*(?:strip|objcopy|ranlib|nm): ?(?P<subject>[^\s:]+): [Ff]ile format not recognized'
  unless: '\.(?:la|txt|h|c|mod|pc|map|ld): file not recognized'
  summary: '{subject} was built for another architecture: {message}.'
  remedy: *right-arch

- kind: wrong-architecture
  role: hint
  match: 'ld: warning: ignoring file ''?(?P<subject>[^\s,'']+).*(?:built for|found architecture)'
  explains: undefined-reference
  summary: '{subject} was built for another architecture: {message}.'
  remedy: *right-arch

- kind: wrong-architecture
  match: '(?:unrecognised emulation mode|unknown emulation): (?P<subject>\S{5,})'
  summary: 'This linker is for another architecture: it does not know {subject}.'
  remedy: 'Install the target''s binutils, and have the compiler use them (-B, -fuse-ld=lld).'

- kind: wrong-architecture
  role: hint
  match:
    - '(?P<subject>[^\s:]+): (?:cannot execute binary file|cannot execute: Exec format error)'
    - '(?i)Exec format error: ''(?P<subject>[^'']+)|(?:(?P<subject>[^\s:]+): )?Exec format error'
    - '(?P<subject>[^\s:]+): 1: (?:\S+: )?(?:\S*ELF\S*: not found|Syntax error: (?:"[()&]"|word) unexpected)'
    - 'Could not open ''(?P<subject>/lib\S*/ld[-\w]*\.so[.\d]*)'''
    - '^(?P<subject>/lib\S*/ld-linux[-\w]*\.so[.\d]*): No such file'
  unless: 'sh: 1: Syntax error'
  explains: [test-failure, compiler-unusable]
  summary: '{subject} cannot run here: it was built for another architecture.'
  remedy: 'When cross-compiling, build the tools that the build runs with the build machine''s compiler (CC_FOR_BUILD). Otherwise run make clean, or install the right binary.'

- kind: symbol-version
  match:
    - '(?P<library>[^\s:]+): version ''(?P<subject>[^'']+)'' not found'
    - 'symbol \S+?,? version (?P<subject>\S+) not defined in file'
    - '(?:undefined reference to ''|undefined (?:reference|symbol): )[^'']*@+(?P<subject>(?:GLIBC|GLIBCXX|CXXABI|GCC|GFORTRAN|GOMP|OMP)_[\d.]+)'
    - '(?P<key>[^\s:]+\.so[.\d]*): undefined reference to ''(?P<subject>[^'']*@+[A-Za-z][\w.]*)'
    - 'version node not found for symbol (?P<subject>\S+)|symbol (?P<subject>\S+) has undefined version'
    - 'version (?P<subject>[A-Z][A-Z+_]*_[\d.]+) not found \(required by'
    - 'undefined symbol: \S+, version (?P<subject>[A-Za-z][\w.]*)'
    - 'error: undefined (?:symbol|reference(?: due to --no-allow-shlib-undefined)?): (?P<subject>\S+@+[A-Za-z][\w.]*)'
  explains: [test-failure, compiler-unusable, undefined-reference]
  summary: 'A binary needs the symbol version {subject}, which the library in use does not have: {message}.'
  remedy: 'Put the library that it was built with first (LD_LIBRARY_PATH, the run path, the compiler''s module), or rebuild it against the one that is here.'

- kind: relocation
  match: 'error while loading shared libraries: (?P<subject>[^\s:]+): (?:R_\w+ relocation|unexpected reloc type|cannot restore segment prot after reloc)'
  explains: test-failure
  summary: 'The loader cannot relocate {subject}: {message}.'
  remedy: 'Rebuild {subject}, and the static libraries in it, with -fPIC.'

- kind: shared-library-missing
  match:
    - 'error while loading shared libraries: (?P<subject>[^\s:]+)'
    - 'Error loading shared library (?P<subject>[^\s:]+)|Library not loaded: (?P<subject>\S+)'
    - 'dpkg-shlibdeps: error: (?:cannot|couldn.t) find library (?P<subject>\S+)'
    - 'ld\.so\.1: .*fatal: (?P<subject>[^\s:]+): open failed'
  explains: [test-failure, compiler-unusable, dependency-missing]
  summary: &so-summary 'A program cannot start without {subject}: {message}.'
  remedy: &so-remedy 'Add the directory of {subject} to LD_LIBRARY_PATH or to the run path (-Wl,-rpath), load its module, or install it.'

- kind: shared-library-missing
  role: hint
  match: '(?P<subject>[^\s:''"]+): cannot open shared object file'
  unless: '\(ignored\)'
  explains: test-failure
  summary: *so-summary
  remedy: *so-remedy

- kind: unresolved-symbol
  match:
    - 'symbol lookup error: .*undefined symbol: (?P<subject>[^\s,]+)'
    - 'Error relocating \S+: (?P<subject>\S+): symbol not found'
    - 'dyld\S*: (?:lazy symbol binding failed: )?Symbol not found: (?P<subject>\S+)|relocation error: .*(?:undefined symbol: (?P<subject>[^\s,]+)|symbol (?P<subject>[^\s:]+): referenced symbol not found)'
  explains: [test-failure, compiler-unusable]
  summary: &unresolved-summary 'No loaded library defines {subject}{parameters}: {message}.'
  remedy: &unresolved-remedy 'Link the library that defines {subject}, and check with ldd that the right version of it is loaded. Linking with -Wl,--no-undefined shows this at build time.'

- kind: unresolved-symbol
  role: hint
  match: '\.so[.\d]*: undefined symbol: (?P<subject>[^\s,]+)'
  unless: '\(ignored\)'
  explains: test-failure
  summary: *unresolved-summary
  remedy: *unresolved-remedy

- kind: library-missing
  role: hint
  match: 'warning: (?P<subject>\S+), needed by (?P<key>\S+), not found'
  explains: [undefined-reference, symbol-version]
  summary: '{key} needs {subject}, which the linker cannot find, so its symbols are undefined.'
  remedy: 'Add the directory of {subject} with -Wl,-rpath-link or LD_LIBRARY_PATH, or install it.'

- kind: library-missing
  match:
    - '(?:cannot find|can not find|unable to find library|library not found for) -l:?(?P<key>[^\s:]+)'
    - 'ld: library ''(?P<key>[^'']+)'' not found'
    - 'mold: fatal: library not found: (?P<key>\S+)'
    - 'ld: can''t locate file for: -l(?P<key>\S+)'
    - 'ld: fatal: library -l(?P<key>[^\s:]+): not found|Cannot find or open library file: -l ?(?P<key>\S+)'
  subject: '-l{key}'
  summary: 'The linker cannot find the library {key} (lib{key}.so or lib{key}.a).'
  remedy: 'Install the development package of lib{key}, or add its directory with -L in LDFLAGS. An SDK may keep it in lib64, lib/{triplet} or stubs, and not in lib.'

- kind: library-missing
  match: 'attempted static link of dynamic object ''?(?P<subject>[^''\s]+)'
  summary: 'A static link needs an archive in place of {subject}.'
  remedy: 'Install the static library, or link without -static.'

- kind: library-missing
  match:
    - '\b(?:ld(?:\.\w+)?|mold): (?:fatal: |error: )?cannot (?:find|open) (?P<subject>(?P<key>[^\s:]+)\.(?:so|a)[.\d]*)(?::|$| inside)'
    - 'error: (?P<subject>(?P<key>[^\s:]+)\.(?:so|a)[.\d]*): (?:No such file|linker input file not found)'
    - 'error: no such file or directory: ''(?P<subject>(?P<key>[^'']+)\.(?:so|a)[.\d]*)'''
    - 'nvlink fatal +: Could not open input file ''(?P<subject>[^'']+)'
    - '\bld(?:\.\w+)?: cannot find (?P<subject>/\S*/lib[^\s:/]+)(?:: No such|$)|cannot find name of link library for ''(?P<subject>[^'']+)'
    - '^\S*(?:gcc|g\+\+|gfortran|cc|icpc|ifort|ar): (?P<subject>(?P<key>[^\s:]+)\.(?:so|a)[.\d]*): No such file|ld: file not found: (?P<subject>\S+)'
    - '(?:error: |No rule to make target ''|no such file or directory: '')(?P<subject>\w+-NOTFOUND)'
    - 'error #10236: File not found: +''(?P<subject>(?P<key>[^'']+)\.(?:so|a)[.\d]*)'''
  summary: 'The link line names {subject}, which does not exist.'
  remedy: 'Install or build {subject}, or correct the path in the file that names it: a Makefile, a .la or .pc file, or CMake''s cache.'

- kind: relocation
  match:
    - '(?:(?P<subject>[^\s:]+\.[oa]\b[^\s:]*): (?:warning: )?)?(?:relocation|requires (?:unsupported )?dynamic) .*(?:can ?not be used|recompile with -fPI[CE])'
    - '(?P<subject>[^\s:]+):(?:\([^)]*\):)? (?:dangerous relocation|unresolvable R_\w+ relocation)'
    - 'read-only segment has dynamic relocations|can''t create dynamic relocation|lacks nop, can''t restore toc'
    - '(?P<subject>[^\s:]+): non-canonical reference to canonical protected function|copy relocation against non-copyable protected symbol'
    - '(?P<subject>[^\s:]+): TLS transition from \w+ to \w+ against'
    - 'relocations remain against allocatable|ld: illegal text-relocation|ld: fatal: relocation error: (?P<subject>R_\w+)'
    - '(?P<subject>[^\s:]+): (?:unresolvable R_\w+ |unsupported non-PIC call|relocation R_\w+ against absolute symbol|R_\w+ reloc against)'
  summary: 'Code that is not position-independent cannot go into this link: {message}.'
  remedy: 'Rebuild that object or static library with -fPIC (--with-pic, CMAKE_POSITION_INDEPENDENT_CODE=ON), or link its shared library.'

- kind: relocation
  match:
    - '(?:(?P<subject>[^\s:]+):\([^)]*\): )?relocation (?:truncated to fit|R_\w+ out of range|overflow)'
    - 'failed to convert GOTPCREL relocation'
    - 'long branch stub .* offset overflow|stub group size|TOC overflow|too many GOT entries|(?:offset|displacement) overflow in (?:GOT )?PLT entry'
  summary: 'Code or static data is too large for the code model: {message}.'
  remedy: 'Compile everything with -mcmodel=medium or large (for a GOT overflow, -fPIC instead of -fpic), or allocate the large arrays at run time.'

- kind: relocation
  match: '(?P<subject>[^\s:]+):(?:\([^)]*\):)? (?:un(?:recognized|known) relocation|unsupported reloc(?:ation type)?|invalid relocation type) '
  summary: 'The linker is older than the tools that built {subject}: {message}.'
  remedy: 'Use newer binutils, or rebuild {subject} with this toolchain.'

- kind: duplicate-symbol
  match:
    - '[Mm]ultiple definition of ''(?P<subject>[^'']+)'''
    - 'error: duplicate symbol: (?:\S+\.[oa]\S*: )*(?P<subject>.+)'
    - '^duplicate symbol ''?(?P<subject>[^\s'']+)''? in:'
    - 'ld: multiple definitions of symbol (?P<subject>\S+)|lto1: error: ''(?P<subject>[^'']+)'' has already been defined'
    - 'ld: duplicate symbol (?P<subject>\S+) in |symbol ''(?P<subject>[^'']+)'' (?:is multiply-defined|has already been defined)'
  summary: '{subject} is defined more than once.'
  remedy: 'Keep one definition of {subject}: declare it extern in headers, or make it static. Only for a C variable with no initial value, -fcommon merges the copies as gcc did before version 10.'

- kind: undefined-reference
  match: 'nvlink error +: Undefined reference to ''(?P<subject>[^'']+)'
  summary: 'No device code on the link line defines {subject}{parameters}.'
  remedy: 'Compile the file that defines {subject} with -rdc=true (or -dc) for the same GPU architectures, and add it to the device link.'

- kind: undefined-reference
  match: 'ptxas fatal +: Unresolved extern function ''(?P<subject>[^'']+)'
  summary: 'Device code calls {subject}, which is not defined in the same file.'
  remedy: 'Compile with -rdc=true or -dc (in CMake, CUDA_SEPARABLE_COMPILATION) and link the file that defines it; or define it in a header.'

- kind: undefined-reference
  match: 'version script assignment of ''[^'']*'' to symbol ''(?P<subject>[^'']+)'' failed'
  summary: 'The version script lists {subject}, which the library does not define.'
  remedy: 'Take {subject} out of the version script, or build the code that defines it. To get past it for now, link with -Wl,--undefined-version.'

- kind: arch-specific-code
  match: 'undefined (?:reference to ''|symbol: )(?P<subject>_mm\d*_[a-z]\w+|__builtin_(?:ia32|altivec|cpu)_\w+|__rdtscp?|__cpuid(?:_count)?)\b'
  summary: '{subject} is an intrinsic of another processor, which the compiler took for a function.'
  remedy: 'Guard the code by architecture and add a portable path. On the right processor, include its header and pass the -m option that enables it.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>(?:a?(?:sin|cos|tan)h?|atan2|sqrt|cbrt|pow|exp2?|log(?:2|10)?|floor|ceil|round|fmod)[fl]?)(?:''|$)'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in the maths library.'
  remedy: 'Add -lm after the objects and libraries that use it.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>std::(?:experimental::)?filesystem::[^''(]*)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in the C++ file system library.'
  remedy: 'With gcc 8 or older, add -lstdc++fs after the objects. With a newer one, link with the compiler that built them.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>pthread_\w+|sem_(?:init|wait|post|open|destroy)\b)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in the threads library.'
  remedy: 'Add -pthread to the link.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>dl(?:open|sym|close|error|addr|info|vsym)\b)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in libdl before glibc 2.34.'
  remedy: 'Add -ldl after the objects and libraries that use it.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>(?:clock_gettime|shm_open|shm_unlink|timer_create|aio_\w+)\b)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in librt in older versions of glibc.'
  remedy: 'Add -lrt after the objects and libraries that use it.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>__atomic_\w+)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in the library for atomic operations.'
  remedy: 'Add -latomic after the objects and libraries that use it.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>GOMP_\w+|omp_[gs]et_\w+|__kmpc_\w+)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in the OpenMP run-time library.'
  remedy: 'Give the link the same OpenMP option as the compiles, such as -fopenmp, and use the same compiler.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>_gfortran_\w+)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in gfortran''s run-time library.'
  remedy: 'Link with gfortran, or add -lgfortran. If that is so already, use the gfortran that built the objects, or a newer one.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>__(?:a|ub|t|m)san_\w+)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in a sanitizer''s run-time library.'
  remedy: 'Give the link the same -fsanitize option as the compiles, and use the same compiler.'

- kind: undefined-reference
  match: 'undefined (?:reference to ''|symbol: )(?P<subject>main|MAIN__)(?:''|$)'
  summary: 'No object on the link line has the main program.'
  remedy: 'Add the source that has it. If this should be a library or an object, the command lacks -shared or -c.'

- kind: undefined-reference
  match: 'undefined (?:reference to ''|symbol: )(?P<subject>(?:vtable|typeinfo) for (?P<class>[^''_][^'']*))'
  unless: 'for std::'
  summary: 'Nothing on the link line defines {subject}.'
  remedy: 'That comes with the first virtual function of {class} that is not inline. Define that function, and link the object or library that has it.'

- kind: undefined-reference
  match: '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?undefined (?:reference to (?:symbol )?''|symbol: )(?P<subject>(?:std::|operator (?:new|delete)|__gxx_personality|__cxa_|vtable for __cxxabiv1)[^''(]*)'
  unless: '@'
  summary: 'Nothing on the link line defines {subject}{parameters}, which is in the C++ library.'
  remedy: 'Link with the C++ compiler, or add -lstdc++. If that is so already, link with the compiler that built the objects, or a newer one.'

# A relative path is that of a library which this build has made.
- kind: undefined-reference
  match: '(?:^| )(?P<key>(?:[^\s:/][^\s:]*/|\S*/\.libs/)?(?P<library>lib[^\s:/]+)\.so[.\d]*): (?:error: )?undefined reference to ''(?P<subject>\(?[^''(]+)'
  summary: '{key} uses {subject}{parameters}, and neither it nor another input of this link defines that.'
  remedy: 'Look at how {library} is built. If {subject} is the project''s own, its source is missing there, or is left out for this configuration or processor. Otherwise link {library} with the library that has it.'

- kind: undefined-reference
  match:
    - '(?P<key>(?P<file>[^\s:]+)):(?P<line>\d+):(?:\(\S*\):)? (?:error: )?undefined reference to ''(?P<subject>\(?[^''(]+)'
    - '(?:(?P<key>[^\s:]+):(?:\S*:)? )?(?:error: )?[Uu]ndefined reference to ?(?:symbol )?''(?P<subject>\(?[^''(]+)'
    - 'error: undefined (?:hidden |protected )?(?:symbol|reference(?: due to --no-allow-shlib-undefined)?): (?P<subject>\(?[^(]+)'
    - 'undefined reference to (?P<subject>\w[\w:]*)'
    - 'hidden symbol ''(?P<subject>[^'']+)'' (?:in \S+ is referenced by DSO|isn''t defined)'
    - '^"(?P<subject>[^"]+)", referenced from:'
    - 'ERROR: Undefined symbol: \.?(?P<subject>\S+)|protected symbol ''(?P<subject>[^'']+)'' isn''t defined'
    - '''(?P<subject>[^'']+)'' referenced in section .* defined in discarded section'
    - 'undefined symbol ''(?P<subject>[^'']+)'' referenced in expression|error #11021: unresolved (?P<subject>\S+)'
  summary: 'Nothing on the link line defines {subject}{parameters}.'
  remedy: 'Add the library or object that defines {subject}, after those that use it. If it is there, check its version, and for C++ its ABI and extern "C".'

- kind: undefined-reference
  role: hint
  match: '(?P<subject>[^\s:]+): error adding symbols: DSO missing from command line'
  summary: 'The link uses {subject} without naming it.'
  remedy: 'Add that library to the link line.'

- kind: unknown
  role: hint
  match:
    - 'bytecode stream .*generated with (?:LTO version|GCC)'
    - 'Input file ''(?P<subject>[^'']+)'' newer than toolkit'
  summary: 'An object was built by another version of the compiler: {message}.'
  remedy: 'Build from clean, and build the static libraries with this compiler too.'

- kind: undefined-reference
  match: '^Undefined\s+first referenced|ld: fatal: [Ss]ymbol referencing errors|ld: Undefined symbols:$'
  subject: 'symbols'
  summary: 'The link leaves symbols undefined.'
  remedy: 'Add the libraries or objects that define the symbols listed here.'
