- kind: autotools-version-skew
  match:
    - 'version mismatch\. +This is (?P<subject>Automake|libtool)'
    - '(?i)(?P<subject>libtool): Version mismatch error'
    - '(?P<subject>Autoconf) version [\d.]+\w* or higher is required'
    - 'require (?P<subject>Automake) [\d.]+, but have'
    - '(?i)(?P<subject>Libtool) version [\d.]+ or higher is required'
    - '(?P<subject>gettext) infrastructure mismatch|requires the infrastructure from (?P<subject>gettext)'
    - 'error: this file was generated for (?P<subject>autoconf) |(?P<subject>libtool): definition of this LT_INIT comes from'
    - '(?i)Please use exactly (?P<subject>Autoconf) [\d.]+ instead'
    - 'I could not find a recent enough copy of (?P<subject>\w+)'
    - 'error: (?P<subject>AM_INIT_AUTOMAKE) expanded multiple times'
    - '(?P<subject>missing): Unknown ''--is-lightweight'' option'
    - 'error: ''?(?P<subject>A[MC]_\w+)''?(?:: this macro is obsolete| cannot be called after AM_PROG_CC_C_O)|automatic de-ANSI-fication support has been removed'
    - 'configure\.(?:ac|in):\d+: (?:error: )?option ''(?P<subject>[\w-]+)'' not recognized'
  explains: [autogen-macro-missing]
  summary: 'The build files need other versions of the autotools than the installed ones: {message}.'
  remedy: 'Regenerate everything with the installed tools (./autogen.sh or autoreconf -fi), or install the versions that the project asks for.'

- kind: autotools-version-skew
  role: hint
  match:
    - '(?P<subject>(?:aclocal|automake)-\d[\d.]*)''?(?:: (?:command )?not found| is missing on your system|: No such file)'
    - 'WARNING: ''(?P<subject>(?:aclocal|automake|autoconf)[\d.-]*)'' is (?:probably too old|needed, and)'
  summary: 'make wants to regenerate the build files with {subject}, which made them but is not installed.'
  remedy: 'Run ./autogen.sh or autoreconf -fi to regenerate them with the installed tools. If nothing was edited, a copy has upset the files'' times: touch aclocal.m4, configure and every Makefile.in, in that order.'

- kind: autotools-version-skew
  role: hint
  match:
    - '(?i)\b(?P<subject>autoconf|automake|libtool)(?:ize)?\b.{0,60}(?:too old|too new|not (?:new|recent) enough)'
    - '(?i)^\W*(?:error|fatal).*\b(?P<subject>autoconf|automake|libtool)(?:ize)? (?:version )?(?:>= ?)?\d\.\d\S* (?:or (?:newer|later|higher|greater|above) )?(?:is )?(?:required|needed)'
    - '(?i)(?:you need|you must have|error.* requires?) (?:at least )?(?:GNU )?(?P<subject>autoconf|automake|libtool) (?:version )?(?:>= ?)?\d\.\d'
  unless: '(?i)not found|warning'
  summary: 'The installed {subject} is not of a version that will do: {message}.'
  remedy: 'Install or load the version of {subject} that is asked for, or build from a release tarball.'

- kind: autotools-version-skew
  role: hint
  match: '(?P<subject>libtool): (?:line )?\d+: (?:X-\S+|X\S*\.lo|func_\w+): (?:command )?not found'
  explains: command-missing
  summary: 'ltmain.sh and libtool.m4 come from different versions of libtool: {message}.'
  remedy: 'Run libtoolize --force and autoreconf -fi.'

- kind: autogen-tool-missing
  role: hint
  match:
    - 'Can''t exec "(?P<subject>[^"]+)": No such file'
    - '\b(?P<subject>autoreconf|autoconf|autoheader|autom4te|automake|aclocal|g?libtoolize|autopoint|gtkdocize|intltoolize|m4): (?:[Cc]ommand )?not found'
    - '(?:autogen|bootstrap|buildconf)[\w.-]*: (?:line )?\d+: (?:\S+: )?(?P<subject>[^\s:]+): (?:command )?not found'
    - 'failed to run (?P<subject>[\w-]+): No such file'
    - 'cannot open < (?P<subject>gtk-doc)\.make'
    - '(?i)you must have .?(?P<subject>autoconf|automake|libtool\w*|flex|bison|m4|gettext|pkg-config).? installed'
    - '(?i)(?:could not find|cannot find|can''t find|missing|please install|you need) .?(?P<subject>autoreconf|autoconf|automake|aclocal|g?libtool(?:ize)?)\b(?:[^./-]|\.?$)'
    - '(?i)no (?:|[''"])(?P<subject>autoreconf|autoconf|automake|aclocal|g?libtool(?:ize)?)\b(?:[^./-]|\.?$)'
    - '(?i)\b(?P<subject>autoreconf|autoconf|automake|aclocal|g?libtool(?:ize)?).? (?:is |was )?(?:not found|not installed|is required|missing on your system|could not be found)'
    - 'need GNU (?P<subject>m4) [\d.]+ or later'
    - '(?i)\b(?P<subject>autoreconf|autoconf|automake|aclocal|g?libtool(?:ize)?) (?:is )?not (?:working|available|in (?:your )?PATH)'
    - '(?i)you (?:either )?do not have (?P<subject>autoconf|automake|libtool\w*)'
    - 'Can''t locate (?P<subject>(?:Autom4te|Automake)/\S+)\.pm in @INC'
    - '(?i)^\W*error\W+(?:GNU )?(?P<subject>flex|bison|m4|gettext|autopoint|pkg-config)\b.{0,40}(?:not found|not installed|is required|is missing)'
  explains: [autogen-macro-missing, autotools-version-skew]
  summary: &tool-summary 'Generating the build files needs {subject}, which is not installed.'
  remedy: &tool-remedy 'Install {subject} (the packages are autoconf, automake, libtool, m4, flex and the like) or load its module; or build from a release tarball.'

- kind: autogen-tool-missing
  match: 'required file ''(?P<subject>\S*(?:compile|depcomp|install-sh|missing|config\.(?:guess|sub|rpath)|test-driver|ar-lib|ylwrap))'' not found'
  summary: 'The auxiliary file {subject} is missing: automake has not been told to install it.'
  remedy: 'Run autoreconf -fi, or automake --add-missing.'

- kind: autogen-tool-missing
  match: 'libtoolize: +error: One of these is required'
  subject: 'm4'
  summary: *tool-summary
  remedy: *tool-remedy

- kind: autogen-tool-missing
  match: 'required file ''\S*ltmain\.sh'' not found'
  subject: libtoolize
  summary: 'ltmain.sh is missing: libtoolize has not run.'
  remedy: 'Install libtool, and run autoreconf -fi, which calls libtoolize.'

- kind: autogen-macro-missing
  match: '(?:(?P<file>[^\s:]+):(?P<line>\d+): )?(?:error: )?(?P<subject>\w+) does not appear in AM_CONDITIONAL'
  explains: [unknown]
  summary: 'A Makefile.am tests the conditional {subject}, which configure.ac does not define.'
  remedy: 'Add AM_CONDITIONAL([{subject}], [TEST]) to configure.ac, or correct the name. If a macro of another package should define it, install that package''s .m4 file.'

- kind: autogen-macro-missing
  match:
    - '(?:(?P<file>[^\s:]+):(?P<line>\d+): )?(?:error: )?(?:possibly undefined|undefined or overquoted) macro: (?P<subject>\w+)'
    - 'Libtool library used but ''(?P<subject>LIBTOOL)'' is undefined'
    - 'error: macro (?P<subject>\w+) is not defined'
    - 'no proper invocation of (?P<subject>AM_INIT_AUTOMAKE)|is used but ''(?P<subject>pkgconfigdir|pythondir|pyexecdir|pkgpythondir)'' is undefined'
    - '(?i)error: must install (?P<subject>[\w-]+macros)'
    - '(?i)^(?:configure\.(?:ac|in)|\S+\.m4):\d+: error: .*(?:(?:macros?|\.m4|autoconf.archive)\b.*(?:missing|not (?:found|defined|installed))|(?:missing|install|could not (?:find|locate)) .*(?:macros?\b|\.m4|autoconf.archive|pkg-config))'
    - 'configure: line \d+: ?''\s*(?P<subject>[A-Z][A-Z0-9]*_\w+)\('
  explains: [unknown]
  summary: &macro-summary 'The macro {subject} was not defined when configure was generated.'
  remedy: &macro-remedy 'Install the package whose .m4 file has it (pkg-config for PKG_*, libtool for LT_* and AC_PROG_LIBTOOL, autoconf-archive for AX_*) or add its directory to ACLOCAL_PATH, then run autoreconf -fi.'

- kind: autogen-macro-missing
  role: hint
  match:
    - 'macro ''(?P<subject>\w+)'' not found in library'
    - 'configure: (?:line )?\d+: (?:\S+: )?(?P<subject>(?:A[CMXS]|LT|PKG|GTK|gl|m4)_\w+): (?:command )?not found'
  explains: [dependency-missing]
  summary: *macro-summary
  remedy: *macro-remedy

- kind: autogen-macro-missing
  role: hint
  match: 'configure: (?:line )?\d+: (?:\S+: )?(?:syntax error near unexpected token ''(?P<subject>[^'']*)|Syntax error: (?:word|"\("|newline) unexpected)'
  summary: 'configure is not a valid script, most likely because a macro was left unexpanded: {message}.'
  remedy: *macro-remedy

- kind: submodule-missing
  in: configure
  match:
    - 'The source directory (?P<subject>\S+) does not contain a CMakeLists\.txt'
    - 'Subproject (?:exists but has no meson\.build|directory not found)|Neither a subproject directory nor a (?P<subject>\S+)\.wrap'
    - '(?i)Non-?existent build file ''(?P<subject>[^'']+)/meson\.build'
    - '(?i)submodules?\b'
    - '(?i)(?:clone|checkout|check out)\b.{0,40}(?:--recursive|recursively|--recurse-sub)'
  summary: &submodule-summary 'A part of the source tree is missing, most likely a git submodule: {message}.'
  remedy: &submodule-remedy 'Run git submodule update --init --recursive. An archive that a forge makes of a tag has no submodules: use a release tarball.'

- kind: submodule-missing
  in: configure
  match:
    - '(?:Cannot find source file:|could not find (?:requested|load) file:|^File) (?P<subject>(?:\S*/)?(?i:third.?party|3rd.?party|extern\w*|vendor|deps|submodules|tpls?|blt)/\S+)'
    - 'Cannot find source file: (?P<subject>\S+)'
  when: '(?i)[\s/](?:third.?party|3rd.?party|extern\w*|vendor|deps|submodules|tpls?|blt)/'
  summary: *submodule-summary
  remedy: *submodule-remedy

- kind: submodule-missing
  in: configure
  match: 'add_subdirectory given source "(?P<subject>[^"]+)" which is not an existing directory'
  when: '(?i)source "(?:\.\./|(?:[^"]*/)?(?:third.?party|3rd.?party|ext(?:ern\w*)?|vendor|dep(?:s|endencies)|contrib|sub(?:modules?|projects)|tpls?|blt|googletest|gtest|pybind11|catch2|kokkos)[/"])'
  summary: *submodule-summary
  remedy: *submodule-remedy

# A submodule that is not checked out still has its directory.
- kind: make-rule-missing
  in: configure
  match: 'add_subdirectory given source "(?P<subject>[^"]+)" which is not an existing directory'
  summary: '{where} adds the directory {subject}, which does not exist.'
  remedy: 'Correct the name at {where}, or add {subject} to the tree: is it committed, or a git submodule that an archive has left out?'

- kind: autogen-tool-missing
  in: configure
  match: '^cannot find (?:required auxiliary files: (?P<subject>.*)|(?P<subject>install-sh))|^cannot run \S+ (?P<subject>\S*config\.sub)$'
  summary: 'configure lacks its auxiliary files ({subject}): automake or libtoolize has not run to its end.'
  remedy: 'Install automake and libtool, and run autoreconf -fi.'

# A project's own scripts are near its top; another's are deeper, or beside it.
- kind: submodule-missing
  in: configure
  match: '^include could not find (?:requested|load) file: (?P<subject>(?:\.\./\w[^\s/]*|[\w-]+/[\w-]+)/\S*\.cmake)'
  unless: '(?i)file: (?:\.\./)?(?:cmake|config|build)'
  summary: *submodule-summary
  remedy: *submodule-remedy

- kind: submodule-missing
  role: hint
  match:
    - '(?i)submodule:? ["'']?(?P<subject>[\w.-]*[/\w-]+)["'']? (?:has not been|is not|was not|not|is|appears to be|seems to be) (?:checked out|initiali[sz]ed|missing|empty|found|present|populated)'
    - '(?i)submodules? .*(?:missing|not (?:been )?(?:checked out|initiali[sz]ed|found|present)|uninitiali[sz]ed|is empty)'
    - '(?i)(?:missing|uninitiali[sz]ed|empty) (?:git )?submodule'
    - '(?i)(?:run|forget|forgot|try|use|with|need).*git submodule (?:update|init)'
    - '(?i)(?:empty|missing|forg[eo]t|please).*\bclone\b.{0,40}(?:--recursive|recursively|--recurse-sub)'
    - 'into submodule path ''(?P<subject>[^'']+)'' failed|(?:revision|Unable to checkout \S+) in submodule path ''(?P<subject>[^'']+)|No url found for submodule path ''(?P<subject>[^'']+)'
  explains: [header-missing, make-rule-missing, file-missing]
  summary: *submodule-summary
  remedy: *submodule-remedy

- kind: submodule-missing
  match:
    - 'required directory (?:\./)?(?P<subject>\S+) does not exist'
    - '(?:m4\S*:.*cannot open|aclocal: .*file) ''(?P<subject>[^'']+/[^'']+/[^'']+\.m4)''(?:: No such file| does not exist)'
    - 'aclocal\S*: (?:error: )?couldn''t open directory ''(?P<subject>[^''/.][^'']*/[^'']+)'
    - 'required file ''(?P<subject>(?:\S*/)?(?:third.?party|3rd.?party|extern\w*|vendor|deps|submodules)/[^'']+)'' not found'
  summary: *submodule-summary
  remedy: *submodule-remedy

- kind: autotools-version-skew
  role: hint
  match:
    - '^(?P<subject>automake)\S*: warnings are treated as errors'
    - 'archiver requires ''(?P<subject>AM_PROG_AR)'''
  summary: 'This automake warns of what the project does, and its AM_INIT_AUTOMAKE has -Werror: {message}.'
  remedy: 'Take -Werror out of AM_INIT_AUTOMAKE, fix the warnings that follow, or use the version of automake that the project does.'

- kind: submodule-missing
  role: hint
  match: 'cd: (?:can''t cd to )?(?P<subject>(?:\S*/)?(?i:third.?party|3rd.?party|extern\w*|vendor|deps|submodules)/[^\s:]+)'
  summary: *submodule-summary
  remedy: *submodule-remedy

- kind: make-rule-missing
  match: 'required file ''(?P<subject>[^'']+\.in)'' not found'
  unless: 'Makefile\.in|config\.h\.in'
  summary: 'configure.ac names the template {subject}, which does not exist.'
  remedy: 'If a script of the project generates {subject}, run that before autoreconf, and check that it was not skipped. Otherwise add the file, or take it out of AC_CONFIG_FILES.'

- kind: make-rule-missing
  match: 'required file ''(?P<subject>[^'']+)'' not found'
  summary: 'automake needs {subject}, which does not exist.'
  remedy: 'Add {subject} to the tree; for a Makefile.in, its Makefile.am. NEWS, README and the like are not needed with the option foreign.'

- kind: makefile-syntax
  match:
    - '(?P<file>\S*Makefile\.am):(?P<line>\d+): error: (?P<message>.*)'
    - '(?P<file>\S*configure\.(?:ac|in)):(?P<line>\d+): error: (?P<message>.* is already registered with .*)'
    - 'm4:(?P<file>[^\s:]+):(?P<line>\d+): ERROR: (?P<message>end of file in .*)'
    - '(?P<file>\S*Makefile\.am):(?P<line>\d+): (?P<message>''?(?:else|endif)''? without .*|unterminated conditionals.*|\w+ must be set with .*)'
  subject: '{file}'
  summary: 'The autotools cannot use {where}: {message}.'
  remedy: 'Fix {where}, and run autoreconf.'
