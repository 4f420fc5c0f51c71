- kind: platform-unknown
  match:
    - 'config\.guess: unable to guess system type'
    - 'can ?not guess (?:build|host) type'
  subject: config.guess
  summary: 'config.guess is too old to know this machine.'
  remedy: &newer-config 'Replace config.guess and config.sub with current ones (automake --add-missing --force-missing, or from /usr/share/misc), or pass --build=TRIPLET.'

- kind: platform-unknown
  match:
    - 'Invalid configuration ''[^'']*'': .* not recognized'
    - 'config\.sub \S+ failed'
  subject: config.sub
  summary: 'config.sub does not know this platform: {message}.'
  remedy: *newer-config

- kind: platform-unknown
  in: configure
  match:
    - '(?i)(?:unsupported|unknown|unrecognized) (?:host |target |cpu )?(?:architecture|platform|operating system|cpu|processor|os\b|system|CMAKE_SYSTEM_(?:PROCESSOR|NAME)|host\b|machine|arch\b)'
    - '(?i)know how to (?:build|configure|compile) (?:for|on)|you must specify a host type|is not a supported (?:architecture|platform|host|target)|not available (?:for|on) (?:aarch64|arm64|ppc64|powerpc|riscv|this (?:architecture|platform))'
    - '(?i)(?:architecture|platform|operating system|processor) \S* ?(?:is )?not (?:yet )?supported|No atomic primitives available for'
    - '(?i)\b(?P<subject>aarch64|arm64|armv\d\w*|ppc64\w*|powerpc\w*|riscv\w*|s390x|loongarch64|x86_64|i686)[\w.-]*\W{1,2}(?:is )?(?:currently )?(?:not (?:yet |currently |a )?(?:supported|recognized)|unsupported)'
    - '(?i)not (?:yet )?(?:been )?ported to|(?:does not support|no support for|not supported on) (?:this |your |the )?(?:architecture|platform|cpu\b|processor|operating system|aarch64|arm64|ppc64|powerpc|riscv)'
    - '(?i)(?:does not know|no support|not supported|unsupported|unknown|cannot build).{0,40} (?:target|host) (?P<subject>(?:aarch64|arm|powerpc|ppc|riscv|s390|x86_64|i.86)\w*-[\w.-]+)'
    - '(?i)only (?:builds|works|runs|supported|supports) (?:on )?(?:64.bit|Linux|x86|POWER|aarch64)'
    - '(?i)(?:cannot|can''t|could not|unable to|failed to) (?:determine|detect|identify|recognize|guess) (?:the |your )?(?:host |target |system )?(?:architecture|platform|cpu type|operating system)'
  unless: '(?i)cuda|gpu'
  summary: 'The project does not know this platform: {message}.'
  remedy: 'Use a version that supports this platform, or add it to the project''s configuration.'

- kind: platform-unknown
  role: hint
  match:
    - '(?i)^\W*(?:(?:fatal|error|\w*Error|Exception)\W+)?(?:unsupported|unknown|unrecognized) (?:host |target |cpu |machine )?(?:architecture|arch|platform|operating system|machine type)\b'
    - '(?i)^\W*(?:(?:fatal|error|\w*Error|Exception)\W+)?(?:this |your )?(?:architecture|platform|system) \S* ?\(?\S*is not (?:yet )?supported'
  unless: '(?i)cuda|gpu|using|assuming|default|falling'
  summary: 'A script does not know this platform: {message}.'
  remedy: 'Use a version that supports this platform, or add it to the script.'

- kind: option-conflict
  in: configure
  match:
    - '(?i)(?P<subject>--(?:en|dis)able-[\w-]+|--with[\w-]+|-D\w+).{0,80}(?:(?:is|are) (?:incompatible|not compatible)|conflicts? with|can ?not be (?:used|combined|specified|given|enabled) (?:with|together|at the same|simultaneously|when))'
    - '(?i)mutually exclusive|can ?not (?:specify|use|enable|have|set|select|build) both|can ?not both be|can ?not be (?:used|enabled|set|built|specified) (?:together|at the same time|simultaneously)|only one of .{1,120} (?:may|can|should) be|(?:conflicting|incompatible) options'
    - '(?i)(?:can ?not (?:use|specify|combine)|incompatible with|conflicts? with) .{0,40}(?P<subject>--(?:en|dis)able-[\w-]+|--with[\w-]+)'
    - '(?i)(?P<subject>--(?:enable|with)-[\w-]+)\S* (?:requires|needs) --(?:en|dis)able-'
  summary: 'The options contradict each other: {message}.'
  remedy: 'Change or drop one of the options that the message names. One may be on by default, or come from a cache.'

- kind: file-missing
  match:
    - 'Cannot find specified (?:cross|native) file: (?P<subject>\S+)|Could not find any valid candidate for (?:cross|native) files: (?P<subject>\S+)'
    - 'Could not find toolchain file: "?(?P<subject>[^\s"]+)'
    - 'failed to load site script (?P<subject>\S+)'
  summary: 'An option names {subject}, which does not exist.'
  remedy: 'Correct the path, or give it in full. If it is right, check that this version of the project has the file.'

- kind: compiler-unusable
  in: configure
  match:
    - '(?P<subject>(?:C|C\+\+|Fortran(?: 77)?|CUDA) compiler) cannot create executables'
    - 'no acceptable (?P<subject>\S+ compiler|cc|ld) found'
    - 'cannot run (?P<subject>\S+)(?: 77)? compiled programs'
    - '(?P<subject>\S+ preprocessor) "[^"]*" fails sanity check'
    - 'cannot compute suffix of (?:object files|executables)'
    - 'The (?P<subject>\S+ compiler) "[^"]*" is not able to compile a simple test'
    - 'No (?P<subject>CMAKE_\w+_COMPILER) could be found'
    - 'your (?P<subject>\w+ compiler): \S+ was not found'
    - '(?P<subject>CMAKE_\w+_COMPILER)(?::? \S+ is not a full path| not set, after EnableLanguage)'
    - 'Could not find (?:the )?compiler (?:set|specified) in (?:the )?environment variable (?P<subject>\w+)'
    - 'Compiling the (?P<subject>\w+ compiler) identification source file .* failed|Failed to (?:detect a default CUDA architecture|extract nvcc implicit link line)'
    - 'Compiler (?P<subject>.+?) can ?not compile programs'
    - 'Unknown (?:compiler|linker)\(s\): \[*''?(?P<subject>[^''\]]*)|Unable to detect (?:linker for compiler|\w+ compiler type)'
    - 'Unable to determine (?:dynamic|static) (?P<subject>linker)|cannot compute sizeof'
    - '(?i)cannot make (?P<subject>\S+) report undeclared builtins|could not determine (?P<subject>\S+) interface|no supported (?P<subject>\S+ compiler)'
    - '(?i)Incompatible Fortran and C Object File|compilers are not link compatible|unknown Fortran name-mangling|(?:Could not|Unable to) determine (?:the )?(?:size|alignment) of'
    - '(?i)(?P<subject>\S+ compiler) you provided with .* (?:cannot be found|does not work)|locate a functional (?P<subject>\S+ (?:compiler|preprocessor))'
    - 'Executables created by \S+ compiler (?P<subject>.+?) are not runnable'
    - 'Cannot run executables created with (?P<subject>\w+)|(?P<subject>Fortran|C\+\+) libraries cannot (?:directly )?be used|^(?P<subject>Fortran|C\+\+) error! '
    - 'Link tests are not allowed after|^unknown endianness|TEST_BIG_ENDIAN found no result|^no suitable type found'
    - '(?i)Could not (?:run|compile|link|invoke) (?:a )?(?:simple|sanity)|Cannot compile a test program with the|linking to Fortran libraries from C fails'
    - '(?i)(?P<subject>\S+ compiler)\b.{0,40}(?:does not work|doesn''t work|not working|none works|is broken|not functional|(?:cannot|could not|failed to|(?:is )?unable to) (?:compile|link|create|produce))|(?:no|a) working (?:\S+ )?compiler'
    - '(?i)(?:no|could not find an?|cannot find an?) (?P<subject>(?:C|C\+\+|Fortran(?: \d+)?) compiler)|(?P<subject>(?:C|C\+\+|Fortran) compiler) (?:\S+ )?(?:was |is )?not found'
    - 'Could not (?:run|compile) (?:sizeof|alignment|compute_int) test|^Unknown compiler'
    - '(?i)requires? (?:both )?(?:an? )?(?:C and )?(?P<subject>Fortran compiler)s?\W*$|without an? (?P<subject>Fortran compiler)'
  summary: &unusable-summary 'There is no compiler that can build and run a test program: {message}.'
  remedy: &unusable-remedy 'Check CC, CXX, FC and their flags by compiling an empty program by hand; install the compiler or load its module. The log of configure (config.log, meson-log.txt, CMakeFiles) has the compiler''s own words.'

- kind: compiler-unusable
  role: hint
  match:
    - 'WARNING: (?P<message>Could not determine (?:size|alignment) of .*)'
    - '(?i)(?P<subject>\S+ compiler) is unable to produce working'
  summary: 'The compiler cannot build and run a test program: {message}.'
  remedy: 'See in config.log why the last test failed; check the flags of the C and Fortran compilers, and that their run-time libraries are on LD_LIBRARY_PATH.'

- kind: compiler-flag-unsupported
  in: configure
  match:
    - '(?i)compiler .{0,40}(?:does not|doesn''t) (?:support|accept|recognize|understand) (?:the )?(?:flag |option |argument )?["'']?(?P<subject>-[\w=+,-]+)'
    - 'requires the language dialect "(?P<subject>\w+)"'
    - '(?P<subject>(?:linker|compiler) flags) are not supported'
    - '(?i)(?:^|[\s"''])(?P<subject>-(?:[fmW][a-z]|std=)[\w=+-]*)["'']? (?:flag |option )?is not (?:supported|recogni[sz]ed|accepted|understood)|(?:compiler|linker) (?:rejects|did not accept|refuses) (?:the |requested )?(?P<subject>-[\w=+-]+|flags)'
    - '(?i)(?:neither )?(?P<subject>-[fmW][\w=+-]+)\b.{0,30}(?:not accepted|accepted|not supported) by|cannot find (?P<subject>\S+(?: \S+)?) compiler flag'
  summary: 'The compiler lacks an option that the project needs: {message}.'
  remedy: 'Use a newer compiler, or turn off the feature that needs {subject}.'

- kind: arch-specific-code
  in: configure
  match: '(?i)(?:could not|cannot|unable to|failed to) (?:compile|build|use) .{0,30}\b(?P<subject>sse[\d.]*|avx\w*|neon|sve\d*|vsx|altivec)\b|(?:compiler|cpu|processor) (?:does not|doesn''t) support (?P<subject>sse[\d.]*|avx\w*|neon|sve\d*|vsx|altivec)\b'
  summary: 'The project wants {subject} instructions, which this compiler or processor does not offer: {message}.'
  remedy: 'Turn the {subject} code off with its configure option. On a processor that has them, pass the -m option that enables them.'

# These mention the version that is wanted, but have found none, or one that will do.
- kind: dependency-missing
  in: configure
  match:
    - 'Could NOT find (?P<subject>[^\s:]+)(?: \(missing:|: Found unsuitable version "(?:|\.\.|0\.0\.0)")'
    - 'were not met: .*?(?:No package ''(?P<subject>[^'']+)'' found|Package ''(?P<subject>[^'']+)'',? (?:required by \S+ )?not found)'
    - '^The (?P<subject>pkg-config) script could not be found'
    - '^(?P<subject>\S+) (?:could not be|not) found.*\(missing: .*found suitable version'
  unless: 'Wrong version'
  summary: &dependency-summary 'A dependency was not found: {message}.'
  remedy: &dependency-remedy 'Install it with its development files, or say where it is (its --with option, PKG_CONFIG_PATH or CMAKE_PREFIX_PATH); or turn off the feature that needs it.'

- kind: dependency-version
  in: configure
  match:
    - 'Could NOT find (?P<subject>[^\s:]+): Found unsuitable version'
    - 'configuration file for package "(?P<subject>[^"]+)" that (?:is compatible with|exactly matches) requested version'
    - '(?P<subject>CMake) [\d.]+ or higher is required|Compatibility with (?P<subject>CMake) < [\d.]+ has been removed'
    - 'Invalid version(?: of dependency)?, need ''(?P<subject>[^'']+)'
    - '(?P<subject>Ninja) generator does not support .* using Ninja version'
    - '(?i)does not support (?P<subject>\S+) versions? (?:below|before|older|less|prior|earlier|above|newer|later)'
    - 'Policy "?(?P<subject>CMP\d+)"? (?:is not known to this version|may not be set to OLD)'
    - 'compiler feature "(?P<subject>\w+)" is not known to|(?P<subject>\w+_STANDARD) is set to invalid value|no known features for (?P<subject>\w+ compiler)'
    - '(?:Value "|None of values \['')(?P<subject>(?:c|gnu)\+*\d\w+)\W.*(?:not one of the choices|are supported by)'
    - '(?i)detected (?P<subject>\w+) version \(?[\d.]+\)? mismatches|(?P<subject>\w+) >= ?\d[\d.]*,? (?:but )?(?:found|have|got) v?\d'
    - '(?P<subject>Meson) version is \S+ but project requires'
    - 'Requested ''(?P<subject>[^\s'']+)[^'']*'' but version of|Package ''(?P<subject>[^'']+)'' has version'
    - 'Package dependency requirement ''(?P<subject>[^\s'']+)[^'']*'' could not be satisfied'
    - '(?i)too (?:old|new|low)|not (?:new|recent) enough|(?:unsupported|incompatible|wrong|insufficient|outdated|unsuitable) .{0,30}version|version .{0,40}(?:not supported|mismatch|incompatible)'
    - '(?i)versions? .{0,40}(?:do(?:es)? not|doesn''t|don''t) match|conflicting .{0,20}versions'
    - '(?i)\b(?:older|newer) than (?:version |the \w+ )?v?\d|find an? (?:modern|new|recent) enough|\d\.\d\S* (?:is|are) (?:no longer|not) supported|please (?:upgrade|update) (?:to|your)\b'
    - '(?i)(?:requires?|required|needs?|at least|minimum|>=).*?[\s"''(=v]\d+\.\d.*(?:\bbut\b|found|have|detected|got)\b.{0,30}[\s"''(=v]\d+\.\d'
    - '(?i)(?:^|[^t] |[^o]t |\()(?:found|detected):? (?:.{0,30}[\s"''(=v-])?\d+\.\d.*(?:requires?|required|needs?|at least|minimum|>=)'
  summary: &version-summary 'A dependency is there, but not in a version that will do: {message}.'
  remedy: &version-remedy 'Install or load a version that fits, and put it first: by its --with option, PKG_CONFIG_PATH or CMAKE_PREFIX_PATH.'

- kind: dependency-version
  role: hint
  match:
    - 'Requested ''(?P<subject>[^\s'']+)[^'']*'' but version of'
    - 'Package ''(?P<subject>[^'']+)'' has version ''[^'']*'', required version is'
    - 'Package dependency requirement ''(?P<subject>[^\s'']+)[^'']*'' could not be satisfied'
    - 'Dependency (?P<subject>\S+) (?:for .* )?found: NO\.? [Ff]ound \S+ but need'
    - '(?i)WARNING: (?:\W+ )?(?P<message>(?P<subject>\S+).*(?:too old|not (?:new|recent) enough).*)'
    - '(?i)WARNING: (?P<message>.*(?:version .*(?:or (?:newer|later|higher|greater)|not supported)|(?:requires?|needs?) .*(?:at least|>=) ?v?\d).*)'
  explains: dependency-missing
  summary: *version-summary
  remedy: *version-remedy

- kind: command-missing
  in: configure
  match: 'unable to find a build program corresponding to "[^"]*(?:Unix|MinGW|MSYS) Makefiles"'
  subject: make
  explains: compiler-unusable
  summary: 'CMake needs the program make, which is not on PATH.'
  remedy: 'Install make, or choose another generator, as with -G Ninja.'

- kind: command-missing
  in: configure
  match:
    - 'Program(?:\(s\))? \[?''(?P<subject>[^'']+)''.* not found'
    - 'unable to find a build program corresponding to "(?P<subject>[^"]+?)(?: Multi-Config)?"'
    - 'Could not detect (?P<subject>Ninja)'
    - '^Running ''(?P<subject>[^'']+)''.* failed with: (?:No such file|no such file)|^Could not execute command ''(?P<subject>[^\s'']+)|no acceptable (?P<subject>\w*grep|sed|m4|awk) could be found'
  explains: compiler-unusable
  summary: 'The build needs the program {subject}, which is not on PATH.'
  remedy: 'Install {subject}, or load its module.'

- kind: make-rule-missing
  in: configure
  match:
    - 'Cannot find source file: (?P<subject>\S+)'
    - '^File (?P<subject>\S+) does not exist'
    - 'source directory "?(?P<subject>[^\s"]+)"? does not appear to contain CMakeLists|^file (?:STRINGS file|failed to open for reading.*:) "?(?P<subject>[^\s"]+)'
    - '^file (?:INSTALL|COPY) cannot find "(?P<subject>[^"]+)"|^Include dir (?P<subject>\S+) does not exist'
  summary: '{where} lists {subject}, which does not exist.'
  remedy: 'Add {subject} to the tree (is it committed, or ignored by git?), or take it out of {file}.'

- kind: make-rule-missing
  in: configure
  match: '^No SOURCES given to target: (?P<subject>\S+)'
  summary: '{where} gives the target {subject} no source that exists.'
  remedy: 'Check the variable or the glob that lists its sources, and whether they are in the tree.'

- kind: makefile-syntax
  in: configure
  match:
    - '^Parse error\.|Flow control statements are not properly nested|^Expecting \w+ got '
    - '^Syntax error in cmake code|^Invalid (?:escape sequence|character escape)|^lexer$'
    - '^(?:if|elseif|while) given arguments:|called with incorrect number of arguments|^Double quotes are not supported'
  subject: '{file}'
  summary: '{where} is not well formed: {message}.'
  remedy: 'Fix the syntax at {where}, or just before.'

- kind: makefile-syntax
  in: configure
  match:
    - 'cannot create (?:ALIAS |imported )?target "(?P<subject>[^"]+)" because (?:another|an imported) target with the same name'
    - 'Tried to create target named "(?P<subject>[^"]+)", but a target of that name already exists'
  summary: '{where} makes the target {subject}, which exists already.'
  remedy: 'Rename one of the two, or make it only once: see whether a directory is added twice, or a function is called twice with one name. In CMake, if(NOT TARGET {subject}) guards it.'

- kind: makefile-syntax
  in: configure
  match: '^Cannot (?:specify [\w ]+|add target-level dependencies to non-existent) (?:for )?target "(?P<subject>[^"]+)"|can not find target to add properties to: (?P<subject>\S+)'
  summary: '{where} uses the target {subject}, which has not been made.'
  remedy: 'Correct the name, or add the target before {where}. An option may have left it out.'

- kind: dependency-missing
  in: configure
  match: '(?:links to(?: target|:)|link interface of target "[^"]*" contains:) "?(?P<subject>[\w+-]+::[\w:+-]+)"? but the target was not found'
  summary: '{where} links to the target {subject}, which no find_package has defined.'
  remedy: 'Call find_package for the package of {subject} before {where}, with REQUIRED and the component that it needs; or correct the name.'

- kind: dependency-missing
  in: configure
  match:
    - 'Could NOT find (?P<subject>[^\s:]+)'
    - 'By not providing "Find(?P<subject>[^"]+)\.cmake"'
    - 'package configuration file provided by "(?P<subject>[^"]+)"'
    - '(?:Dependency|library|header|module) ["''](?P<subject>[^"'']+)["''] (?:not found|is required but not found|not usable)'
    - 'Dependency lookup for (?P<subject>\S+) with method'
    - 'The following required packages were not found: - (?P<subject>\S+)'
    - '--with-(?P<subject>[\w-]+?)-(?:dir|lib|include)=.* did not work'
    - 'Downloaded (?P<subject>\S+) could not be used'
    - 'does not contain the (?P<subject>HIP) runtime|wrap-based subproject downloading is disabled|Could not generate (?:cargs|libs|cflags) for (?P<subject>[^\s:]+)'
    - '[Ii]mported target "(?P<subject>[^"]+)" (?:references the file|includes non-existent path)'
    - 'called with non-existent target "(?P<subject>[\w+-]+::[^"]+)|"(?P<subject>\w+)-NOTFOUND"|IMPORTED_LOCATION not set for imported target "(?P<subject>[^"]+)|\b(?P<subject>TPL_\w+)_NOT_FOUND'
    - '^Failed to find (?P<subject>nvcc)|^Could not find (?P<subject>nvcc)|Specify (?P<subject>CUDA_TOOLKIT_ROOT_DIR)'
    - 'set to NOTFOUND\..*?: (?:\S*/)?(?P<subject>\w+)'
    - 'Package requirements \((?P<subject>[^\s)]+).*\) were not met'
    - '^Package requirements \( ?(?P<subject>[\w.+-]+)'
  summary: *dependency-summary
  remedy: *dependency-remedy

- kind: makefile-syntax
  role: vague
  in: configure
  match: '^Unknown (?:CMake command|variable|function|method) "(?P<subject>[^"]+)|got unknown keyword arguments? "(?P<subject>[^"]+)'
  summary: '{where} uses {subject}, which is not defined: {message}.'
  remedy: 'Check its spelling, and include what defines it. It may also need a newer CMake or Meson.'

# From here on the words are a project's own, so CMake's complaints about a script are left out.
# A complaint about the options may use the words of a missing dependency.
- kind: unknown
  role: vague
  in: configure
  match:
    - '(?i)(?:requires?|must have|must be given|missing required) (?:an? )?(?:explicit |integer |\*+ )*(?:argument|list|parameter|pathname)\b|input parameter|is a required parameter'
    - '(?i)requires? .?(?:--(?:en|dis)able-|(?:single|double) precision|shared librar|building with shared|position-independent)|does not make sense|mutually exclusive|(?:flags|options) are (?:incompatible|not supported)'
    - '(?i)(?:is not available|is not supported) (?:in|with) (?:double|single|mixed) precision|cannot be installed into|in[- ]source builds?|source directory (?:has been|already) configured'
    - '(?i)^(?:invalid|unknown|unrecognized|bad) (?:value|option|argument)\b|^--\S+ is no longer supported'
  when: &projects-own '(?i)\((?:message|find_\w+)\):|: error:|^UNABLE to CONFIGURE|^Meson encountered'
  unless: '(?i)not (?:be )?found|(?:cannot|can''t|could not|unable to) find|--with-\S+=?.*(?:/|directory|path\b)'
  summary: 'The project refuses the options that it was given: {message}.'
  remedy: 'Correct the arguments of configure or CMake as the message says.'

- kind: compiler-unusable
  in: configure
  match:
    - '(?i)(?:invalid|not an? working|find an? (?:usable|working|suitable)|no (?:usable|suitable)) (?P<subject>(?:MPI )?(?:C|C\+\+|Fortran(?: \d+)?|F77|F90|MPI) compiler)'
    - '(?i)(?P<subject>(?:C|C\+\+|Fortran|CUDA|MPI|Java) compiler)\b.{0,40}(?:does not (?:seem|appear) to (?:work|be functional)|did not produce|failed\b(?: \(|$|\.))'
    - '(?i)(?:could not|cannot|unable to|failed to)(?: seem to)? (?:compile|link|run|compile-and-link|determine a way to link) (?:an? )?(?:simple |trivial )?(?:conftest|(?P<subject>Fortran|C\+\+|C)(?: \d\d)? (?:test|program|module))'
    - '(?i)(?P<subject>Fortran|C\+\+|\bC) (?:test )?program fails to|No output from (?P<subject>Fortran|C)\b.* program'
    - '(?i)(?:failed to find|(?:could not|unable to) determine) (?:available \w+ |(?P<subject>Fortran) (?:\d\d )?(?:integer )?)?(?:KIND|SIZEOF)|(?:could not|cannot|unable to) determine (?:value of )?(?P<subject>Fort?ran) (?:module|\.TRUE)'
    - '(?P<subject>Fortran) could not compile'
    - 'Did not find corresponding (?P<subject>C) type'
    - '(?i)(?:could not|cannot) (?:compile|preprocess) (?P<subject>Fortran)|could not determine (?:the (?P<subject>fortran compiler) flag|global symbol label prefix)|Problem running configure test|Unable to determine endianness|please use (?:a )?(?P<subject>compiler) that supports'
  unless: '(?i)cross.compiling|MPI support|MPI was'
  summary: *unusable-summary
  remedy: *unusable-remedy

- kind: dependency-version
  role: vague
  in: configure
  match:
    - '(?i)\d\S* (?:or|and) (?:newer|later|higher|greater|above)|(?:at least|minimum) (?:version )?.{0,20}\d|version (?:>=|must be)|compiler with support for C\+\+\d+'
    - '(?i)(?:requires?|needs?|must be|must have) .{0,40}(?:>=? ?v?\d|\d\.\d+\+|version \d)|(?:>=? ?v?\d[\d.]*|\d\.\d+\+) (?:is )?(?:required|needed)'
    - '(?i)(?:requires?|needs?|use|install) an? (?:newer|more recent|later)|(?:does not|doesn''t|must) (?:fully )?support (?:the )?C(?:\+\+)? ?\d\d'
    - '(?i)(?:versions? )(?:less|lower|older|earlier|below|before|prior)\b.{0,12}\d.*not supported|(?:later|newer) than the (?:highest|latest|newest) supported|only supports \S+ (?:version )?\d+\.|(?:modern|new|recent) enough|(?:upgrade|update) (?:the |your )?\S+ to (?:at least|version|\d)'
    - '(?i)compiler (?:lacks|does not (?:have|support)) .{0,20}(?:Fortran|C\+\+) ?\d\d|requires? (?:an? )?(?:C|C\+\+|Fortran )\d\d+\b'
  when: *projects-own
  unless: '(?i)not (?:be )?found|(?:cannot|can''t|could not|unable to) find'
  summary: *version-summary
  remedy: *version-remedy

# CMake's scripts pass on the failure of nvcc, or of an external project.
- kind: unknown
  role: stop
  in: configure
  match: '^Error generating (?:file )?(?P<target>\S+\.o)$|^Command failed: \d'
  summary: 'A command that CMake ran failed: {message}.'
  remedy: 'Read the lines before this one, or the log that the message names.'

- kind: unknown
  role: stop
  in: configure
  match:
    - 'configure(?:\.gnu)?''? failed for (?P<target>\S+)'
    - '^(?:embedded )?(?P<target>\S+) (?:configure failed|distribution did not configure successfully)$'
  summary: 'The configure of a sub-project failed: {message}.'
  remedy: 'Read its config.log.'

- kind: dependency-missing
  role: vague
  in: configure
  match:
    - '(?i)(?:cannot|can''t|can not|could not|couldn''t|unable to|failed to|did not) (?:find or link (?:to|with)|find|locate|detect|autodetect|link (?:with|against|to)) (?:an? |the |any )?(?:required |working |usable |suitable |viable |valid |functional )?["'']?(?P<subject>[\w+./-]*\w)?'
    - '^A required package was not found'
    - 'error occurred retrieving (?P<subject>\S+) .*from '
    - '(?i)(?:cannot|can''t|can not|unable to) (?:build|continue|proceed|compile|work) without (?:an? |the )?(?P<subject>[\w+.-]*\w)|(?:you|we) must have (?:an? |the )?(?P<subject>[\w+.-]*\w)|please make sure .{0,120}installed'
    - '(?i)(?:does not|doesn''t|do not|don''t) (?:seem|appear) to (?:be installed|exist|be present|be available|work|have)|\b(?:is|are) absent|\bnot usable|is not a valid .{0,30}(?:installation|directory|prefix|root)|\.(?:h|so|a)\b\W+no such file'
    - '(?i)know how to enable (?P<subject>OpenMP)|(?P<subject>OpenMP|OpenACC|MPI|p?threads?) (?:is |are )?not supported|(?P<subject>\b[A-Z][A-Z0-9_]*(?:ROOT|DIR|HOME|PREFIX)) is empty'
    - '(?i)^(?:bad|invalid|incorrect) .{0,20}(?:--with-(?P<subject>[\w-]+)|path|directory)|(?:library|header)s? .*(?:does not exist|unusable|not usable)|(?P<subject>lib\w+) is (?:unusable|not usable)'
    - '(?i)\bno \S+ support in|(?:was|is) not (?:built|compiled|configured) with|(?:built|compiled|configured) without|does not (?:have|include|provide) .{1,30} support'
    - '(?i)^\W*(?:(?:the|an?|either|required|requested|external|package|library|header|file|support|for|no) )*(?P<subject>[\w+./-]*\w)\b.*(?:not (?:be )?(?:found|available|installed|detected|present)|missing|required|unavailable|requested.* but)'
    - '(?i)(?:unable to|cannot|could not|failed to) (?:link|use|compile) .*(?P<subject>MPI|BLAS|LAPACK|OpenMP|CUDA|lib\w+)'
    - '(?i)not (?:be )?(?:found|available|installed|located)|\bmissing\b|\brequire[sd]\b|\bneed(?:s|ed)?\b|please install|\bno .{1,40} (?:found|available)|(?:requested|asked for).* but|is mandatory'
    - '(?i)(?:please|must|need to|have to) (?:\w+ (?:and|or) )?(?:install|(?:set|specify|provide|define|give) .{0,50}(?:--with-|_(?:ROOT|DIR|HOME|PATH|PREFIX|LIBS?)\b|location|path (?:to|of)|installation))'
    - '(?P<subject>\b[A-Z][A-Z0-9_]*(?:ROOT|DIR|HOME|PATH|PREFIX))\b.{0,25} (?:not (?:been )?(?:set|defined|specified)|must be (?:set|defined|specified)|undefined|unset)'
    - '(?i)must be (?:built|compiled|configured|installed)\b|(?:does not|doesn''t) (?:seem to |appear to )?support (?P<subject>OpenMP|OpenACC|MPI\w*|parallel|p?threads)|\blacks\b'
    - '(?i)\bno (?:usable|suitable|working|valid|supported) (?P<subject>[\w+.-]*\w)|\binstall (?P<subject>\S+-dev(?:el)?)\b|^Feature (?P<subject>\S+) cannot be enabled'
    - '(?i)(?P<subject>[\w+.-]*\w) (?:library |libraries |installation )?(?:test|check|detection|linking) failed|(?:test|check|search) for (?P<subject>[\w+.-]*\w).* failed|(?:library|libraries|installation|support) .{0,20}(?:does not work|is broken|not working)'
    - '(?i)(?P<subject>[\w+.-]*\w) (?:path|directory|location|root) (?:is |was )?not (?:set|defined|specified|given)'
    - '(?i)(?:directory|path) .{0,120}does not exist|installation .{0,120}(?:appears|seems)(?: to be)? broken|\bno .{1,40} (?:could|can) be (?:found|detected)|neither .{1,60} (?:was|were) found|^error finding (?P<subject>[\w+.-]*\w)'
    - '(?i)external (?P<subject>[\w+.-]*\w) cannot be built|was specified, but .{1,60} cannot be built|cannot build requested|(?P<subject>\b[A-Z][A-Z0-9_]*(?:ROOT|DIR|HOME|PREFIX)) should be (?:set|defined)'
  when: *projects-own
  unless: '(?i)cannot find (?:install-sh|required auxiliary|sources|input file)|^\S* error: required file|missing argument|Unknown (?:variable|function|method)'
  summary: *dependency-summary
  remedy: *dependency-remedy

- kind: unknown
  role: vague
  in: configure
  match: '^'
  summary: 'Configuration failed: {message}.'
  remedy: 'Read the lines before this one, and the end of the tests in config.log, meson-log.txt or CMake''s log.'

- kind: dependency-missing
  match:
    - '^E: (?:Unable to locate package (?P<subject>\S+)|Package ''(?P<subject>[^'']+)'' has no installation candidate)'
    - '^No match for argument: (?P<subject>[\w+.()-]+)|^No package (?P<subject>\S+) available\.$|^No provider of ''(?P<subject>[^'']+)'' found'
  summary: 'The distribution''s repositories have no package {subject}.'
  remedy: 'Look up its name in this distribution and release. If it is in another repository, such as EPEL or CRB, enable that and install it under provision.'

- kind: dependency-missing
  role: hint
  match:
    - 'No package ''(?P<subject>[^'']+)'' found'
    - 'Package ''?(?P<subject>[^\s'']+)''?(?:, required by .*, not found| was not found in the pkg-config)'
    - '(?i)configure(?::\d+)?: WARNING: (?P<message>.*(?:(?:requested|specified).*(?:not|n''t) |not (?:be )?found|(?:cannot|could not|unable to) (?:find|locate)).*)'
    - 'python[\d.]*: No module named (?P<subject>[\w.]+)'
    - 'ModuleNotFoundError: No module named ''(?P<subject>[^'']+)|ImportError: No module named ''?(?P<subject>[\w.]+)'
    - 'Can''t locate (?P<subject>\S+\.pm) in @INC'
    - 'Unmet build dependencies: (?P<subject>[^\s:]+)'
    - '^No matching package to install: .?(?P<subject>[\w+.()-]+)'
    - '^(?P<subject>\S+)(?: [<>=]+ \S+)? is needed by \S+$'
    - '^ERROR: (?:No matching distribution found for|Could not find a version that satisfies the requirement) (?P<subject>[\w.-]+)'
    - '^ERROR: (?P<subject>\S+)(?: >= \S+)? not found(?: using pkg-config)?$'
  unless: '(?i)will not be|disabl|skipping|without'
  summary: *dependency-summary
  remedy: *dependency-remedy

- kind: dependency-missing
  role: fatal
  match:
    - 'No(?:Headers|Libraries)Error: Unable to (?:recursively )?locate (?P<subject>\S+)'
    - '\*\*\* (?P<subject>/lib/modules/\S+/build/?): No such file'
  summary: *dependency-summary
  remedy: 'Install {subject} with its development files, or correct the path at which it is looked for.'
