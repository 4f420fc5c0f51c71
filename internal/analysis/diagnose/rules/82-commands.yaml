- kind: command-missing
  match: '^error: the image has no apt, dnf'
  subject: 'a package manager'
  summary: 'The image has no package manager that kiln knows.'
  remedy: 'Choose an image of a distribution, or install the software under provision.'

- kind: command-missing
  role: hint
  match: 'configure: (?:line )?\d+: (?P<subject>sed|grep|awk|expr|cat|rm|tr|sort|uname|mkdir|as|ld): (?:command )?not found'
  explains: [compiler-unusable, platform-unknown]
  summary: 'configure needs the command {subject}, which was not found.'
  remedy: 'Install {subject}, or put its directory on PATH.'

- kind: command-missing
  match: '^libtool: link: false c'
  subject: 'ar'
  summary: 'configure found no archiver (ar), so libtool runs false in its place.'
  remedy: 'Install binutils or set AR, and configure again.'

- kind: command-missing
  role: fatal
  match: 'Something went wrong bootstrapping makefile fragments|^Generator: execution of make failed'
  subject: 'make'
  summary: 'Configuration could not run make, which is most likely not installed: {message}.'
  remedy: 'Install GNU make, or name it in MAKE. config.log has what it printed.'

- kind: command-missing
  role: hint
  match: '(?P<subject>[\w.+-]+-config|pkgconf): (?:(?:[Cc]ommand )?not found|No such file or directory)$'
  explains: [header-missing, undefined-reference]
  summary: 'The command {subject} was not found, so the flags that it gives are missing.'
  remedy: 'Install {subject}, load its module, or put its directory on PATH. If a variable names it, check that too.'

- kind: command-missing
  role: hint
  match: '^(?:g?make(?:\[\d+\])?|\S*sh): (?:\d+: )?(?P<subject>source|pushd|popd|shopt|declare|\[\[): (?:not found|No such file or directory)$'
  summary: '{subject} is a command of bash, and was not run by bash.'
  remedy: 'Set SHELL = bash in the makefile, start the script with #!/bin/bash, or write the line for a POSIX shell.'

# make takes the dash off an option that starts a command, and then ignores the failure.
- kind: command-missing
  role: hint
  match:
    - '^g?make(?:\[\d+\])?: (?:execvp: )?(?P<subject>(?P<argument>[^\s:]+)): No such file or directory$'
    - '^(?:g?make(?:\[\d+\])?|\S*sh): (?:(?:line )?\d+: )?(?P<subject>(?P<argument>[^\s:]+)): (?:[Cc]ommand )?not found$'
  when: ': (?:[^\s:]+\.(?:c|cc|cpp|cxx|cu|hip|[fF](?:9[05]|0[38]|77)?|l?o)|-\w[^\s:]*|[cgo]|O[0-3sg]|g[0-3]|[IL](?:[./]|include|src|lib)[^\s:]*|D(?:NDEBUG|[A-Z]*_\w+)|[\w-]+=[^\s:]*|W(?:all|extra|error|l,\S+)|f(?:PI[CE]|pic|openmp)|m64|shared|pthread|gencode|MM?D): (?:No such|(?:[Cc]ommand )?not found)'
  unless: '^\S+\.sh: '
  summary: 'The argument {subject} was run as a command: the variable that should name the program before it is most likely empty.'
  remedy: 'Set the variable that starts this command (CC, MPICC, NVCC or the like), or configure again with that program on PATH. make -n --warn-undefined-variables names it.'

- kind: command-missing
  role: hint
  match:
    - 'zsh:(?:\d+:)? command not found: (?P<subject>\S+)'
    - '(?P<subject>[^\s:]+): [Cc]ommand not found'
    - ': (?:line )?\d+: (?:\S+: )?(?P<subject>[^\s:]+): not found$'
    - '^(?:\S*/)?\w*sh: (?P<subject>[^\s:]+): not found$'
    - 'make(?:\[\d+\])?: (?:execvp: )?(?P<subject>[^\s:]+): No such file or directory$'
    - '(?:sh|libtool|configure): (?:line \d+: )?(?P<subject>[^\s:]+): No such file or directory$'
    - 'env: ''?(?P<subject>[^\s:'']+)''?: No such file or directory'
    - '(?P<subject>[^\s:]+): Cannot exec: No such file'
    - '(?:error: command ''(?P<subject>[^'']+)'' failed|unable to execute ''?(?P<subject>[^\s'':]+)''?): No such file or directory'
    - '^(?P<subject>\S*(?:gcc|g\+\+|clang|clang\+\+)[\d.-]*): No such file or directory$'
    - '(?P<subject>[^\s:]+): bad interpreter: No such file'
    - 'WARNING: ''(?P<subject>[^'']+)'' is missing on your system'
    - '"(?P<subject>[^"]+)": executable file not found in|Command ''(?P<subject>[^'']+)'' not found'
    - 'FileNotFoundError: \[Errno 2\] No such file or directory: ''(?P<subject>[a-z][\w+-]*)'''
    - '^(?:xargs|nice|time|timeout): (?:cannot run |failed to run command )?.?(?P<subject>[\w+-]+).?: No such file or directory'
    - '(?P<subject>[^\s:]+): cannot execute \[No such file|execute_noreturn of (?P<subject>\S+) failed: No such|: cannot run ''(?P<subject>[^'']+)'': No such file|^''(?P<subject>[^'']+)'' is not recognized as an internal'
    - 'error: could not find (?P<subject>git|svn|hg) for (?:clone|checkout)'
    - '^execvp: (?P<subject>[^\s:]+): No such file|(?P<subject>m4) subprocess failed: No such file|internal error, exec of (?P<subject>\S+) failed'
    - 'spack requires ''(?P<subject>[^'']+)''\. Make sure it is in your path|Error running (?P<subject>link command): No such file'
    - '(?i)^\W*\w*error\W+(?:the )?''?(?P<subject>[\w+.-]+)''? (?:executable|binary|program|command) (?:was |is |could )?not (?:be )?(?:found|located)'
  summary: 'The command {subject} was not found.'
  remedy: 'Install {subject}, load its module, or put its directory on PATH. If a variable names it, check that too.'

- kind: line-endings
  role: hint
  match: '(?P<subject>\S*(?:/configure|/autogen\.sh|/config\.(?:sub|guess))): cannot execute: required file not found'
  summary: 'The interpreter of the shell script {subject} is not found, most likely because it has DOS line endings (CRLF).'
  remedy: 'Check with file {subject}, and convert it with dos2unix. Otherwise correct its #! line.'

- kind: command-missing
  role: hint
  match: '(?P<subject>[^\s:]+): cannot execute: required file not found'
  summary: '{subject} exists, but its interpreter does not.'
  remedy: 'Check its #! line, also for DOS line endings (file {subject}); for a binary, that it was built for this system.'
