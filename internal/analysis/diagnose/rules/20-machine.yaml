- kind: disk-full
  match:
    - '(?i)(?P<subject>No space left on device|Disk quota exceeded)'
    - '(?P<subject>File size limit exceeded|Insufficient disk space|File too large|not enough space on the disk)'
    - '(?P<subject>kein Speicherplatz mehr|Aucun espace disponible|No queda espacio|设备上没有空间|超出磁盘限额)'
  unless: '(?i)inotify|shmget|semget|warning:'
  explains: any
  summary: 'A file could not be written: {message}.'
  remedy: 'Free space or quota (see df -h and df -i), in the build directory and in /tmp; or set TMPDIR to a larger file system. Then delete the half-written file and build again.'

- kind: out-of-memory
  match:
    - 'Killed signal terminated program (?P<subject>\S+)'
    - '(?:Processus arrêté|Getötet|Terminado \(killed\)|Ucciso|Morto|Убито|已杀死|強制終了) signal terminated program (?P<subject>\S+)'
    - 'terminated due to receipt of signal 011|1501-\d+ .*(?:signal 9 received|lack of space)'
    - '(?:posix_spawnp?|vfork|mmap): Cannot allocate memory|compiler is out of heap space'
    - 'posix_spawn failed: (?:Cannot allocate memory|Resource temporarily unavailable)'
    - '(?P<subject>[^\s:]+): failed to map segment from shared object(?:$|: Cannot allocate)|xmalloc: .*cannot allocate \d+ bytes|: Cannot fork$'
    - '[Ii]nternal (?:compiler )?error: (?:Killed|Processus arrêté|Getötet|Terminado \(killed\)|Ucciso|Morto|Убито|已杀死|強制終了)(?: \(program (?P<subject>[^)]+)\))?'
    - '(?P<subject>[^\s/]+) terminated with signal 9\b'
    - '(?P<subject>[^\s/]+): out of memory allocating'
    - '(?:virtual memory|: memory) exhausted'
    - '(?:link failed|section sizes|symbols): Memory exhausted|insufficient virtual memory|java\.lang\.OutOfMemoryError|JavaScript heap out of memory'
    - '\b(?:ld(?:\.\w+)?|mold): .*(?:failed to allocate (?:memory|\d+ bytes)|mmap .*Resource temporarily unavailable)'
    - 'unable to execute command: Killed'
    - '''(?P<subject>[^'']+)'' died due to signal 9\b'
    - '''(?P<subject>[^'']+)'' died with status 0x(?:0*9|89)\b'
    - 'Allocation would exceed memory limit|(?:cc1\w*|f951|lto1): out of memory|nvcc error +: .*out of memory'
    - '(?P<subject>[^\s/]+) TERMINATED by signal 9\b'
    - 'error #10106: .*?(?P<subject>[^\s/]+), terminated by kill signal'
    - 'LLVM ERROR: out of memory'
    - '(?i)(?:fatal|catastrophic) error: out of memory|(?:ptxas|nvcc|nvlink) fatal +: Memory allocation failure'
    - '\bld(?:\.\w+)?: .*(?:Cannot allocate memory|out of memory)'
    - '(?i)Detected \d+ oom[-_]kill event|Out of memory: Kill(?:ed)? process|OOMKilled|Exceeded (?:job|step) memory limit|TERM_MEMLIMIT'
  explains: any
  summary: 'The machine ran out of memory: {message}.'
  remedy: &less-memory 'Run fewer jobs at once (make -j), or ask for more memory. If one file alone needs too much, lower its optimisation or drop -g and -flto.'

- kind: out-of-memory
  role: vague
  match:
    - '\*\*\* \[(?:\S+: )?(?P<subject>[^\]]+)\] (?:Killed|Error 137)$'
    - '^FAILED: \[code=137\] (?P<subject>\S+)'
  summary: 'The command for {subject} was killed with signal 9, most likely for lack of memory.'
  remedy: *less-memory

- kind: out-of-memory
  role: vague
  match: '(?:Job failed: (?:command terminated with )?exit code|completed with exit code|non-zero code:|successfully: exit code:|script returned exit code) 137\b'
  subject: signal 9
  summary: 'The job ended with status 137: it was killed with signal 9, most likely for lack of memory.'
  remedy: *less-memory

- kind: out-of-memory
  role: hint
  match:
    - 'line \d+: +\d+ Killed\b\s*(?P<subject>[\w./+-]*)'
    - '^Killed$'
    - 'Cannot allocate memory|std::bad_alloc|^MemoryError|^Out of memory'
    - '(?:fork|/bin/sh|posix_spawn): (?:retry: )?Resource temporarily unavailable'
  unless: 'test-driver'
  explains: [compiler-crash, out-of-memory]
  summary: 'A process was killed or got no memory: {message}.'
  remedy: *less-memory

- kind: timeout
  role: fatal
  match:
    - 'CANCELLED AT .* DUE TO TIME LIMIT'
    - 'Job failed.*: execution took longer than|ran longer than the maximum time of|command timed out: \d+ seconds'
    - 'has exceeded the maximum execution time|exceeded the maximum time limit'
    - 'The action .*has timed out'
    - 'Build timed out \(after|Timeout has been exceeded|Cancelling nested steps due to timeout'
    - 'No output has been received in the last|Too long with no output'
    - 'job killed: (?:walltime|cput)|TERM_RUNLIMIT|CPU time limit exceeded'
    - 'Build killed with signal \w+ after \d+ minutes'
    - '^timeout: sending signal'
    - 'Build (?:timed out|timeout) (?:after|exceeded)|Timeout\(\d+\) expired for command|timed out after \d+ seconds of silence|The task has timed out'
  subject: time limit
  explains: interrupted
  summary: 'The build was stopped at its time limit: {message}.'
  remedy: 'See in the lines before whether a command hung. If it was only slow, raise the limit or run more jobs at once.'

- kind: timeout
  role: vague
  match: '\*\*\* \[(?:\S+: )?(?P<subject>[^\]]+)\] Error 124$'
  summary: 'The command for {subject} ended with status 124, which timeout(1) gives when the time is up.'
  remedy: 'Run the command by hand to see whether it hangs; if it is only slow, raise its limit.'

- kind: timeout
  role: vague
  match: '(?:Job failed: exit code|completed with exit code|non-zero code:|successfully: exit code:|script returned exit code) 124\b'
  subject: time limit
  summary: 'The job ended with status 124, which timeout(1) gives when the time is up.'
  remedy: 'See in the lines before whether a command hung. If it was only slow, raise the limit.'

- kind: line-endings
  role: hint
  match:
    - '(?P<subject>[^\s:]+): (?:/\S+ ?\S*)\^M: bad interpreter'
    - '(?P<subject>[^\s:]+): bad interpreter: \S+(?:\^M|\\r)|^(?P<subject>/\S+)\^M: bad interpreter'
    - '(?P<subject>[^\s:]+): (?:/usr)?/bin/(?:ba)?sh(?:\\r)?: bad interpreter: No such file'
    - '(?P<subject>[^\s:]+): line \d+: (?:set: (?:-|pipefail)(?:\^M|\\r)?: invalid option|: command not found)'
    - '(?P<subject>[^\s:]+): (?:line )?\d+: .*(?:\\r''|\^M).*(?:not found|No such file|invalid option|not a valid identifier|numeric argument)'
    - '(?P<subject>[^\s:]+): line \d+: syntax error near unexpected token .*(?:\\r''|\^M)'
    - '(?P<subject>[^\s:]+): \d+: (?:\S+: )?(?:set: Illegal option -$|: not found)'
    - '(?P<subject>[^\s:]*sh): 0: Illegal option -$'
    - 'env: .?(?P<subject>[\w.]+)(?:\\r|\^M).?: No such file'
    - '^: (?:command not found|not found|invalid option|bad interpreter)'
    - '(?P<subject>[^\s:]+): \d+: (?:\S+: )?Syntax error: word unexpected \(expecting "(?:do|in)"\)'
    - 'cannot find input file: .*\^M'
    - '(?P<subject>AC_CONFIG_MACRO_DIRS?)\(\[m4\]\) conflicts with ACLOCAL_AMFLAGS=-. ?m4(?:\^M)?\.?$'
    - '(?:^\.ibtoolize: .*(?P<subject>AC_CONFIG_MACRO_DIRS?).* conflicts with|conflicts with (?P<subject>ACLOCAL_AMFLAGS)=.*\^M)'
    - 'config\.status: error: cannot find input file: .$'
    - '\.in''?ig\.status: error: cannot find input file'
  explains: [command-missing, makefile-syntax, autogen-macro-missing, unknown]
  summary: 'A script has DOS line endings (CRLF): {message}.'
  remedy: 'Convert it with dos2unix, and keep it so: set git''s core.autocrlf to input, or put "* text=auto eol=lf" in .gitattributes.'

- kind: line-endings
  role: fatal
  match: 'No rule to make target ''(?P<subject>[^'']*)(?:\^M|\\r)'''
  summary: 'The name {subject} ends in a carriage return: the file that lists it has DOS line endings (CRLF).'
  remedy: 'Convert that file with dos2unix.'

- kind: permission-denied
  in: compiler
  match: &denied
    - '''(?P<subject>[^'']+)'':? \(?(?:Permission denied|Read-only file system|Operation not permitted)'
    - '(?P<subject>[^\s:]+): (?:Permission denied|Read-only file system|Operation not permitted)'
    - '(?:''(?P<subject>[^'']+)'' ?)?: (?:Keine Berechtigung|Permission non accordée|Permiso denegado|权限不够|[Оо]тказано в доступе|許可がありません)'
    - '(?:Permission denied|Read-only file system|Operation not permitted)(?:: ''(?P<subject>[^'']+)'')?'
    - '(?i)(?:do(?:es)? not|don''t) have (?:write )?permissions? (?:on|to write to|for) ''?(?P<subject>/[^\s'']+)|(?P<subject>/[^\s'']+)''? is not writ(?:e)?able'
    - 'Installation failed due to insufficient permissions'
  summary: &denied-summary 'Access was refused: {message}.'
  remedy: &denied-remedy 'Check the owner and mode of {subject}; a script needs chmod +x. To install, choose a prefix or DESTDIR that you may write to.'

- kind: permission-denied
  in: configure
  match:
    - '(?:cannot (?:copy file|make directory|create directory:|set permissions on)|failed to open for writing.*?|\bto) "?(?P<subject>/[^\s"]*[^\s".:])"?[:.] (?:Permission denied|Read-only|Operation not permitted|Maybe need administrative)'
    - 'Permission denied|Read-only file system|Maybe need administrative privileges'
  summary: *denied-summary
  remedy: *denied-remedy

# Older versions of CMake give no reason.
- kind: permission-denied
  in: configure
  match: '^file INSTALL cannot (?:copy file "[^"]*" to|set permissions on|make directory) "(?P<subject>/(?:usr|opt|etc|lib)[^"]*)"\.?$'
  summary: 'CMake cannot install {subject}, most likely because you may not write there.'
  remedy: *denied-remedy

- kind: permission-denied
  role: hint
  match: *denied
  unless: 'publickey|(?i)warning:|^find: '
  explains: [library-missing, make-rule-missing, file-missing]
  summary: *denied-summary
  remedy: *denied-remedy
