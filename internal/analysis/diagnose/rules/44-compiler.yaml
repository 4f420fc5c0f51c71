# Ahead of -Werror, since a missing intrinsic may show as an implicit declaration.
- kind: arch-specific-code
  in: compiler
  match:
    - '(?:unknown type name|undeclared identifier|implicit declaration of function|undeclared function|no arguments to|identifier) [''"](?P<subject>__float(?:80|128)|__m(?:64|128|256|512)\w*|_mm\d*_\w+|__builtin_(?:ia32|cpu|altivec|vsx|mma|ppc|aarch64|arm|neon)_\w+|__rdtscp?|__(?:get_)?cpuid\w*|_xgetbv|__ppc_\w+|_MM_[A-Z]\w+|vec_(?:xl|xst|ld|st|vsx_\w+|splats|madd|perm)|(?:u?int|b?float|poly)\d+x\d+(?:x\d)?_t|sv(?:bool|u?int\d+|float\d+)_t|(?:v[a-z]{2,6}\d?q?|sv[a-z]+\d?)(?:_n|_lane)?_[fsu](?:8|16|32|64)(?:_\w+)?)[''"]'
    - '''(?P<subject>__m(?:64|128|256|512)\w*|_mm\d*_\w+|__builtin_(?:ia32|cpu|altivec|vsx|mma|ppc|aarch64|arm|neon)_\w+|__rdtscp?|__(?:get_)?cpuid\w*|REG_[RE][A-Z]{2}|_MM_[A-Z]\w+|_FPU_(?:EXTENDED|DOUBLE|SINGLE|MASK_\w+)|bit_(?:AVX|SSE)\w*|(?:SYS|__NR)_(?:open|stat|fork|poll|pipe|select|epoll_wait|arch_prctl)|(?:u?int|b?float|poly)\d+x\d+(?:x\d)?_t|sv(?:bool|u?int\d+|float\d+)_t|v[a-z]{2,6}\d?q?(?:_n|_lane)?_[fsu](?:8|16|32|64))'' (?:undeclared|was not declared|has not been declared|does not name a type|is not a type|requires|needs|is not supported)'
    - 'before ''(?P<subject>__m(?:64|128|256|512)[di]?)'''
  summary: &arch-summary '{where} has code for another processor, or for instructions that this compiler or assembler has not enabled: {message}.'
  remedy: &arch-remedy 'Guard the code by architecture and add a portable path, or turn the feature off. On the right processor, pass the -m option that enables it, or use newer binutils.'

# If the warning is allowed, the compiler drops the end of the line, and the program may compute something else.
- kind: warning-as-error
  in: compiler
  match: '^(?P<message>.*?) \[-Werror=(?P<flag>line-truncation)\]$'
  summary: 'A line at {where} is longer than Fortran allows: {message}.'
  remedy: 'Continue the line at {where}, or add -ffree-line-length-none to the compiler''s flags; for fixed form, -ffixed-line-length-none.'

# To allow these would only move the failure to the link, or to run time.
- kind: warning-as-error
  in: compiler
  match: '^(?P<message>.*?) \[-Werror(?:=|,-W)(?P<flag>implicit-function-declaration)[^\]]*\]$'
  summary: &werror-summary '-Werror makes an error of the warning -W{flag} at {where}: {message}.'
  remedy: &undeclared 'Include the header that declares {subject} at {where}. If it is included, check the name, a feature macro such as _GNU_SOURCE, and whether this version of the library has the function.'

- kind: compile-error
  in: compiler
  match: '^(?P<message>.*?) \[-Wimplicit-function-declaration\]$'
  summary: '{where} does not compile: {message}.'
  remedy: *undeclared

- kind: warning-as-error
  in: compiler
  match: '^(?P<message>.*?) \[-Werror(?:=|,-W)(?P<flag>incompatible-(?:function-)?pointer-types|int-conversion|return-type|return-mismatch)(?:,[^\]]*)?\]$'
  summary: *werror-summary
  remedy: '{fix_code} The types disagree, so allowing the warning may give a program that crashes. If a library declares one of them, check its version.'

- kind: warning-as-error
  in: compiler
  match: '^(?P<message>.*?) \[-Werror(?:=|,-W)(?P<flag>[\w+#-]+)[^\]]*\]$'
  summary: *werror-summary
  remedy: '{fix_code} To get past it for now, add -Wno-error={flag} to the compiler''s flags.'

- kind: warning-as-error
  in: compiler
  match: '^(?P<message>.*?) \[-Werror\]$'
  summary: '-Werror makes an error of a warning at {where}: {message}.'
  remedy: '{fix_code} To get past it for now, add -Wno-error to the compiler''s flags.'

- kind: warning-as-error
  in: compiler
  match: '^(?P<message>.*?) \[#(?P<number>\d+)-D\]$'
  summary: 'The warning {number} is treated as an error at {where}: {message}.'
  remedy: '{fix_code} To get past it for now, add -diag-suppress {number}, or drop -Werror.'

# Intel's and NVHPC's compilers do not mark a warning that has become an error; these are otherwise harmless.
- kind: warning-as-error
  in: compiler
  match: 'was (?:declared but never referenced|set but never used)|^statement is unreachable|^pointless comparison of|^enumerated type mixed with|^unrecognized (?:GCC |#)pragma| \[[a-z]+(?:_[a-z0-9]+)+\]$'
  summary: 'A warning is treated as an error at {where}: {message}.'
  remedy: '{fix_code} To get past it for now, drop -Werror.'

- kind: warning-as-error
  match: '(?:cc1\w*|f951|clang\S*): [Ee]rror: (?P<message>.*?) \[-Werror(?:=|,-W)(?P<flag>[\w+#-]+)'
  subject: '-W{flag}'
  summary: '-Werror makes an error of the warning -W{flag}: {message}.'
  remedy: 'Correct the compiler''s options, or add -Wno-error={flag}.'

- kind: warning-as-error
  role: hint
  match: '\bld(?:\.\w+)?: (?:fatal warnings enabled|error: .*\[--fatal-warnings\])'
  subject: '--fatal-warnings'
  summary: 'The linker was told to fail on warnings.'
  remedy: 'Fix the warnings before this line, or link without --fatal-warnings.'

# Before version 4.7, gcc said this first, and named no flag.
- kind: warning-as-error
  role: hint
  match: 'cc1\w*: warnings being treated as errors'
  explains: compile-error
  subject: -Werror
  summary: 'The compiler was told to fail on warnings.'
  remedy: 'Fix the warnings after this line, or build without -Werror.'

- kind: warning-as-error
  role: hint
  match:
    - 'warnings being treated as errors'
    - '(?i)warnings? (?:are |were )?treated as errors?|treating warnings as errors'
  unless: '^automake'
  subject: -Werror
  summary: 'The compiler was told to fail on warnings: {message}.'
  remedy: 'Fix the warnings next to this line, or build without -Werror.'

# POWER's compilers have x86's headers, which say only "Please read comment above".
- kind: arch-specific-code
  in: compiler
  match: '(?:#error|^").*-DNO_WARN_X86_INTRINSICS'
  summary: '{where} includes a header of x86 intrinsics, which this processor lacks.'
  remedy: 'Guard the code by architecture and add a portable path. On POWER alone, -DNO_WARN_X86_INTRINSICS emulates those up to SSE4, more slowly.'

- kind: arch-specific-code
  in: compiler
  match:
    - '(?:^|[\s''"])(?P<subject>\w*intrin\.h|cpuid\.h|mm_malloc\.h|arm_(?:neon|sve|acle|fp16|bf16)\.h|altivec\.h|sys/platform/(?:ppc|x86)\.h|asm/(?:msr|hwcap|prctl)\.h|sys/io\.h)(?:: No such file|'' file not found|"$)'
    - 'inlining failed in call to .?always_inline.? ''(?:[^'']* )?(?P<subject>\w+)[^'']*'': target specific option mismatch'
    - 'always_inline function ''(?P<subject>\w+)'' requires target feature|''(?P<subject>\w+)'' needs target feature'
    - '(?:no such instruction:|unknown mnemonic|[Uu]nrecognized opcode:|bad instruction|invalid instruction mnemonic|selected processor does not support(?: \w+ mode)?|instruction suffix for|operand (?:type|size) mismatch for|unsupported instruction) ''(?P<subject>[\w.{}]+)'
    - 'unrecognized instruction mnemonic|instruction requires: |bad register name|unknown (?:architectural extension|pseudo-op: ''\.(?:arch|intel_syntax|machine))'
    - 'operand \d must be an? .*register|unexpected characters following instruction|junk at end of line.* -- |[Ii]nvalid mnemonic|unsupported relocation against [rfv]\d|(?:unknown|invalid) (?:or missing )?system register name|is only supported in 64-bit mode'
    - '''(?:const )?(?:struct )?(?:mcontext_t|sigcontext|user_regs_struct)''.* has no member named ''(?P<subject>\w+)|no member named ''(?P<subject>gregs|gp_regs|arm_pc)'''
    - 'requires ISA extension|requires the ''-m[\w=-]+''(?: and ''\S+'')? option|AltiVec (?:argument|intrinsic|builtin)|in AltiVec types|Use the \"-maltivec\" flag|''\+nofp'' feature modifier'
    - 'attribute\(target\(.*is unknown|pragma or attribute ''target\(.*is not valid|invalid feature modifier .* ''target\('
    - 'target attribute ''[^'']*'' is invalid|attribute ''target'' argument ''[^'']*'' is unknown|invalid ''asm'': |in inline asm|''asm'' operand has impossible constraints|matching constraint references invalid operand|^invalid operand for instruction|^unknown token in expression|^unexpected token in (?:argument list|operand)'
    - '(?P<subject>_Float16|__float128|__bf16|__int128)''? is not supported on this target|needs isa option|(?:SSE|AVX)\w* (?:register|vector) (?:return|argument) with'
    - 'unknown pseudo-op: ''\.(?:cfi_negate_ra_state|arch_extension|abiversion|localentry)|the register ''\w+'' cannot be clobbered|Cannot match asm operand constraint|invalid instruction, did you mean'
    - '(?:impossible|impossible register|inconsistent operand) constraints? in (?:an )?''asm''|unknown register name|invalid (?:output|input) constraint .* in asm'
    - '(?i)(?:#error|^").*(?:(?:unsupported|unknown|unrecognized|unimplemented) (?:cpu |target |host )?(?:arch|cpu|processor|platform|target|machine)|(?:architecture|processor|platform|instruction set|cpu|target) (?:is )?not (?:yet )?(?:supported|enabled|recogni[sz]ed|implemented|detected)|only (?:meant|supported|works) .*(?:x86|arm|power)|(?:for|on) (?:this|your) (?:architecture|cpu|platform|processor|machine|target)|Please read comment above|not supported \S+ (?:architecture|processor)|\bport me\b|not (?:been )?ported)'
    - '(?i)(?:#error|^").*\b(?:requires?|only|needs?|must|not (?:available|enabled|supported))\b.*\b(?:x86\w*|aarch64|arm\w*|sse\d*|avx\w*|neon|altivec|vsx|soft-float)\b'
    - '(?i)(?:#error|^").*\b(?:sse[\d.]*|avx\w*|neon|altivec|vsx)\b.*\b(?:required|not (?:available|enabled|supported))'
  summary: *arch-summary
  remedy: *arch-remedy

# GNU as has many ways to say that an instruction is not its processor's.
- kind: arch-specific-code
  in: compiler
  match: '(?i)(?:(?:operands? invalid|invalid operands?|mismatch) for .(?P<subject>[\w.]+))|unknown (?:cpu|architecture|pseudo-op)|register|operand|instruction|opcode|mnemonic|junk |selected (?:processor|FPU)|is not supported|is not a valid .*(?:base/index|bit)| -- ''|, expected |no such|constraint'
  when: '(?:\.[sS]|\{standard input\}):\d+: Error: '
  unless: 'already defined|out of range|end of file'
  summary: *arch-summary
  remedy: *arch-remedy

- kind: arch-specific-code
  role: hint
  match: 'line \d+: +\d+ Illegal instruction(?: +\(core dumped\))? +(?P<subject>[\w./+-]+)'
  unless: 'test-driver|\$'
  summary: '{subject} died of an illegal instruction: this processor lacks one that it uses.'
  remedy: 'Build that program for this processor: look for -march, -mcpu or -mavx in its flags.'

- kind: arch-specific-code
  role: vague
  match: '\*\*\* \[(?:\S+: )?(?P<subject>[^\]]+)\] Illegal instruction'
  summary: 'The command for {subject} used an instruction that this processor lacks.'
  remedy: 'Build that program for this processor: look for -march, -mcpu or -mavx in its flags.'

- kind: dependency-version
  in: compiler
  match: '(?i)^(?:#error|"|static.assert\w* failed).*(?:too old|\d or (?:later|newer|higher|greater)|(?:requires?|at least|unsupported) .*version|version .*(?:is required|not supported|must be|mismatch)|(?:newer|older|different|incompatible) .{0,30}version)'
  unless: '(?i)C\+\+|C99|C11'
  summary: '{where} refuses the version of a dependency: {message}.'
  remedy: 'Install or load a version that fits, and put its headers first on the include path.'

- kind: header-missing
  match:
    - '(?i)(?:Can(?:no|'')t open module file|Unable to open MODULE file|Error in opening the (?:compiled|Library) module file.*\[)\s*''?(?P<subject>[^\s''\]]+)'
    - 'Unable to access module symbol file for module (?P<subject>\w+)'
    - 'Cannot find module (?P<subject>\w+)$'
    - '"(?P<subject>\w+)" is specified as the module name on a USE statement, but the compiler cannot find'
    - 'module file for module ''\w+'': Source file ''(?P<subject>[^'']+)'' was not found'
  unless: 'for writing'
  summary: '{where} uses the Fortran module {subject}, which the compiler cannot find.'
  remedy: 'Add the directory of {subject} with -I, or use the library''s compiler wrapper. If this project builds it, add the dependency that a parallel make lacks.'

- kind: fortran-mismatch
  match:
    - '(?i)(?:(?:Cannot read module file|Reading module|File|Parse error when checking module version for file) ''(?P<subject>[^'']+)''|Reading module (?P<subject>\S+) at line).*(?:different version|not a (?:GNU Fortran|GFORTRAN) module|Unexpected EOF|: Expected |opened at)'
    - '(?i)Wrong module version .* for file ''(?P<subject>[^'']+)'
    - '(?i)module file was (?:not generated by any release of this compiler|generated (?:for|by) a).*?(?:\[(?P<subject>\w+)\])?$'
    - '(?i)Corrupt or Old Module file (?P<subject>\S+)'
    - '(?i)(?:unsupported|incompatible) module file|module file .{0,80}(?:is not compatible|was (?:created|compiled) (?:by|with) (?:an? )?(?:older|newer|different|incompatible))|Not a module file|The module file cannot be read|Error in reading the compiled module file'
    - '(?i)module (?:symbol )?file .*(?:has invalid checksum|is in a format not recognized)|File has invalid checksum'
  summary: 'A Fortran module that {where} uses was built by another compiler or version: {message}.'
  remedy: 'Build the library that has {subject} with this compiler, or load the compiler that built it. Delete stale .mod files.'

- kind: fortran-mismatch
  in: compiler
  match:
    - '(?:Type|Rank|Type/rank) mismatch (?:between actual argument|in argument)'
    - 'Actual argument contains too few elements|(?:More actual than formal|Missing actual) argument'
    - 'There is no (?:matching )?specific (?:subroutine|function) for'
    - 'The type of the actual argument differs|The shape matching rules of actual arguments'
    - 'Argument number \d+ to \w+: (?:type|kind|rank) mismatch|Could not resolve generic procedure'
    - 'BOZ literal constant'
    - 'The number of actual arguments cannot be greater|A non-optional actual argument must be present'
    - 'Actual argument attributes do not match|The type of the actual argument, .* does not match|No specific match can be found for the generic'
    - 'If the actual argument is scalar, the dummy argument shall be scalar|Actual argument type .* is not compatible with dummy|No specific (?:subroutine|function|procedure) of generic'
    - 'Generic procedure reference can ?not be resolved|Element of assumed-shape.* passed to array dummy|Interface mismatch in dummy procedure'
    - 'Return type mismatch of function|Mismatch in components of derived type|Explicit interface required for|The (?:type|characteristics) of dummy argument|actual argument is an array|There is no specific (?:type bound )?procedure|Found no matching specific binding'
  subject: '{file}'
  summary: 'The arguments of a Fortran call do not fit at {where}: {message}.'
  remedy: 'Make the arguments agree, or give the procedure an interface. For older code under gfortran 10 or later, add -fallow-argument-mismatch (or -fallow-invalid-boz) to FFLAGS and FCFLAGS.'

- kind: header-missing
  in: compiler
  match:
    - '^(?P<subject>[^\s:]+) ?: (?:No such file|Datei oder Verzeichnis nicht gefunden|Aucun fichier)'
    - '''(?P<subject>[^'']+)'' file not found'
    - '(?i)(?:cannot|could not|can''t|unable to) (?:open|find) (?:source|include|included) file:? *["''<]?(?P<subject>[^\s"''>]+)'
    - '#include file [<"](?P<subject>[^>"]+)[>"] (?:is )?not found'
    - 'no include path in which to (?:search for|find) (?P<subject>\S+)'
    - 'INCLUDE: Source file ''(?P<subject>[^'']+)'' was not found|Cannot open INCLUDE file "(?P<subject>[^"]+)'
    - '(?:source|include) file "(?P<subject>[^"]+)" is unavailable'
    - '^(?P<subject>[^\s:]+) ?: (?:[没沒]有|No existe el (?:archivo|fichero)|Нет такого файла|そのようなファイル|그런 파일|Nie ma takiego|File o directory non|Arquivo ou diret|Ficheiro ou|Bestand of map)'
  summary: '{where} includes {subject}, which the compiler cannot find.'
  remedy: 'Install the development package that has {subject}, or add its directory with -I in CPPFLAGS. If the build generates it, add the dependency that a parallel make lacks.'

- kind: header-missing
  match:
    - '(?:fatal error|Fatal Error): (?P<subject>[^\s:]+\.(?:h|hh|hpp|hxx|cuh|inc)): No such file or directory'
    - '(?:fatal error|Fatal Error): ''(?P<subject>[^'']+)'' file not found'
    - '^(?P<file>[^\s:]+):(?P<line>\d+):\d+: (?P<subject>[^\s:]+\.h\w*): No such file or directory'
    - 'Error: Can''t open included file ''(?P<subject>[^'']+)'
    - 'cc1\w*: error: (?P<subject>\S+\.h\w*): No such file'
    - '^(?P<file>[^\s:]+):(?P<line>\d+): (?P<subject>[^\s:]+\.h\w*): No such file or directory'
  summary: 'The compiler cannot find {subject}.'
  remedy: 'Install the development package that has {subject}, or add its directory with -I in CPPFLAGS.'

- kind: dependency-missing
  in: compiler
  match: '(?i)^(?:#error|")\W*(?P<subject>[\w+.-]*\w)(?: library| headers?| support)? (?:is required to (?:build|compile)|(?:was |is )?not (?:found|installed))'
  summary: '{where} misses a dependency: {message}.'
  remedy: 'Install {subject} with its development files, and configure again.'

- kind: dependency-version
  in: compiler
  match: 'require (?P<subject>bison) [\d.]+, but have'
  summary: '{where} needs a newer {subject}: {message}.'
  remedy: 'Install or load that version.'

- kind: compile-error
  in: compiler
  match: '^symbol ''(?P<subject>[^'']+)'' is already defined'
  summary: 'The assembler finds {subject} defined twice in one source file.'
  remedy: 'Keep one definition of {subject} in the source of the object that failed, and in what that includes. If it is a label in inline assembly, use a number for it.'

- kind: compile-error
  in: compiler
  match: '^'
  summary: '{where} does not compile: {message}.'
  remedy: '{fix_code} If it compiles elsewhere, compare the versions of the compiler and of the libraries whose headers it uses.'

- kind: compile-error
  match:
    - '^ptxas .*\berror +: (?P<message>.*)'
    - '^ptxas .*, line \d+; fatal +: (?P<message>.*)'
    - '^f951: (?:Fatal )?Error: (?P<message>Unexpected end of file.*)'
    - '^error\[E0\d+\]: (?P<message>.*)|^(?P<file>[^\s(]+)\((?P<line>\d+)[,\d]*\): (?:fatal )?error C\d+: (?P<message>.*)'
  summary: 'The source does not compile: {message}.'
  remedy: 'Fix the code that the message names.'

# These name no severity.
- kind: compile-error
  match:
    - '^(?P<file>[^\s:]+\.(?:pyx|pxd|l|y)):(?P<line>\d+):(?:\d+:)? (?P<message>(?:undeclared name|unrecognized|Cannot assign|Syntax error|Expected|''\w+'' is not).*)'
    - '^(?P<file>[^\s:]+\.(?:c|cc|cpp|h)):(?P<line>\d+): (?P<message>''[^'']+'' (?:was not declared|has not been declared|is not a member).*|no matching function for .*|too (?:few|many) arguments to .*|storage size of .*|dereferencing pointer to incomplete .*)'
    - '^(?P<file>[^\s:]+\.(?:c|cc|cpp|h)):(?P<line>\d+): (?P<message>''\w+'' undeclared.*|(?:parse|syntax) error (?:before|at) .*|(?:structure|union) has no member named .*|conflicting types for .*)'
  summary: '{where} does not compile: {message}.'
  remedy: '{fix_code}'

- kind: fortran-mismatch
  in: configure
  match: '-fallow-argument-mismatch|same routine with arguments of different types|allow mismatched arguments'
  subject: -fallow-argument-mismatch
  summary: 'The project passes arguments of different types to one Fortran routine, which this compiler refuses: {message}.'
  remedy: 'Add -fallow-argument-mismatch to FFLAGS and FCFLAGS.'

- kind: dependency-missing
  match: 'error: cannot find (?P<subject>ROCm|CUDA|HIP) (?:installation|device library|runtime)'
  explains: [compiler-unusable]
  summary: 'The compiler cannot find its {subject} toolkit: {message}.'
  remedy: 'Install {subject}, or say where it is with --rocm-path or --cuda-path.'

- kind: compiler-unusable
  match:
    - '(?:cannot execute|error trying to exec) ''(?P<subject>[^'']+)'': (?:execvp?|posix_spawnp?): No such file'
    - '(?i)(?:could not check ?out|unable to (?:obtain|checkout)|No valid) .{0,20}licen[sc]e|A license for \S+ (?:is not available|could not be)|FLEXlm.* error'
    - 'wrapper compiler was unable to find the specified compiler(?: (?P<subject>\S+))?'
    - 'fatal error: cannot (?:read spec file|find) ''(?P<subject>ld|[^'']*/[^'']+)'''
    - 'the (?P<subject>mpi\w+) compiler is non-functional'
    - 'error #10(?:001|417|310): |Please run makelocalrc|-Error-.*(?:is not available in this installation|was not installed with this)'
    - 'ccache: error: Could not find compiler "(?P<subject>[^"]+)'
    - 'nvcc fatal +: (?:Cannot find compiler|Path to libdevice)'
    - 'cannot (?:find|open) (?P<subject>S?crt[1in]\.o|crtbegin\w*\.o)|/(?P<subject>S?crt[1in]\.o|crtbegin\w*\.o): No such file'
    - 'cannot read spec file ''(?P<subject>[^'']+)''|but (?P<subject>liblto_plugin\.so) not found|Executable "(?P<subject>[^"]+)" doesn''t exist'
    - 'installation of Open MPI was not compiled with (?P<subject>Fortran|C\+\+)'
    - 'does not have an? (?P<subject>[\w+ ]+ compiler) configured|Spack compiler must be run from Spack|CompilerAccessError: Compiler ''(?P<subject>[^'']+)'
    - '(?P<subject>[\w+-]+ compiler) not installed on this system|installation problem, cannot exec ''(?P<subject>[^'']+)|lto-wrapper: fatal error: could not find (?P<subject>\S+)|LICENSE MANAGER PROBLEM'
    - '^(?:\S*/)?(?:gcc|g\+\+|cc|c\+\+|gfortran)[\d.-]*: (?:fatal )?error: cannot execute ''(?P<subject>[^'']+)'''
  explains: [compiler-unusable, library-missing]
  summary: 'The compiler is not fully installed, or may not run: {message}.'
  remedy: 'Install the missing part (the language''s front end, the C library''s development files), load the compiler''s module, or check its licence.'
