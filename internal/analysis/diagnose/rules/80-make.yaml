- kind: submodule-missing
  role: fatal
  match:
    - 'No rule to make target ''(?P<subject>(?:[^''/][^'']*/)?(?i:third.?party|3rd.?party|extern\w*|ext|vendor|deps|sub(?:modules?|projects)|tpls?|blt)/[^''/]+/[^'']*(?:\.(?:c|cc|cpp|cxx|cu|h|hpp|[fF]90|mk|make|inc)|Makefile))'''
  summary: '{subject} does not exist; it is most likely in a git submodule that is not checked out.'
  remedy: 'Run git submodule update --init --recursive. An archive that a forge makes of a tag has no submodules: use a release tarball.'

# Scripts clean a tree that may not be configured yet, and go on.
- kind: make-rule-missing
  role: hint
  match: '\*\*\* No rule to make target ''(?P<subject>(?:dist|maintainer-|real)?clean|uninstall)''\.'
  summary: 'make has no target {subject}.'
  remedy: 'Configure the tree first, or let the command fail.'

- kind: make-rule-missing
  role: fatal
  match:
    - 'No rule to make target ''(?P<subject>[^'']+)'', needed by ''(?P<needer>[^'']+)'
    - 'ninja: error: ''(?P<subject>[^'']+)'', needed by ''(?P<needer>[^'']+)'', missing'
  summary: '{needer} needs {subject}, which does not exist and which no rule makes.'
  remedy: 'Add {subject} to the tree (is it committed?), or take it out of the build files. If it was renamed or removed, stale dependency files still name it: build from clean.'

- kind: make-rule-missing
  role: fatal
  match:
    - 'No rule to make target ''(?P<subject>[^'']+)'''
    - 'ninja: error: unknown target ''(?P<subject>[^'']+)'
    - 'No targets specified and no (?P<subject>makefile) found'
    - 'ninja: error: loading ''(?P<subject>[^'']+)'': No such file'
    - 'make: don''t know how to make (?P<subject>\S+?)\.? '
    - 'Don''t know how to make target ''(?P<subject>[^'']+)|Cannot find a rule to create target (?P<subject>\S+)'
  summary: 'There is nothing to make {subject} from: {message}.'
  remedy: 'Check the name of the target and the directory, and that configure has run to its end there.'

- kind: make-rule-missing
  match:
    - '(?:error|cannot find|cannot open):? (?P<subject>(?P<target>[^\s:]+\.o)|[^\s:]+\.(?:c|cc|cpp|cxx|cu|[sS]|[fF](?:9[05]|0[38]|77)?)): No such file'
    - 'error: no such file or directory: ''(?P<subject>(?P<target>[^'']+\.o)|[^'']+\.(?:c|cc|cpp|cxx|cu))'''
    - '^(?:\S*[/-])?ar: (?P<subject>(?P<target>[^\s:]+\.o)): No such file or directory'
    - 'error #10236: File not found: +''(?P<subject>(?P<target>[^'']+\.o)|[^'']+)'''
    - 'f951: Fatal Error: Cannot open file ''(?P<subject>[^'']+)'''
    - 'cannot open (?:linker script|version script)(?: file)? (?P<subject>[^\s:]+): No such'
  summary: 'A command needs {subject}, which does not exist and which nothing has made.'
  remedy: 'Add {subject} to the tree, or the rule and the dependency that make it. Look for an earlier error that make ignored.'

- kind: file-missing
  role: hint
  match:
    - 'FileNotFoundError: \[Errno 2\] No such file or directory: ''(?P<subject>[^'']*[./][^'']*)'''
    - '^(?:tar|patch|m4|awk|gawk|xsltproc): (?:\S+ )?''?(?P<subject>[^\s:'']+)''?: (?:Cannot (?:open|stat): )?No such file or directory'
    - '^\S*(?:cp|install|mv|ln|chmod): cannot (?:stat|access) ''(?P<subject>[^'']+)'': No such file|^(?:install|cp): (?P<subject>[^\s:]+): No such file'
    - '(?:can''t open file ''(?P<subject>[^'']+)'': \[Errno 2\]|Can''t open perl script \"(?P<subject>[^\"]+)\":|sh: \d+: (?:cannot|Can''t) open (?P<subject>[^\s:]+):|^sed: can''t read (?P<subject>[^\s:]+):) No such file'
    - 'sh: (?:line )?\d+: cd: (?:can''t cd to (?P<subject>\S+)|(?P<subject>[^\s:]+): No such file)'
    - 'make(?:\[\d+\])?: \*\*\* (?P<subject>[^\s:]+): No such file or directory\. +Stop'
  summary: 'A command needs {subject}, which does not exist.'
  remedy: 'Check the path, and the directory in which the command runs. If the build should have made {subject}, look for an earlier error that was ignored, or for a rule that does not depend on it.'

- kind: make-rule-missing
  role: vague
  match: 'config\.status: error: cannot find input file: ''?(?P<subject>[^\s'']+)'
  summary: 'configure needs the template {subject}, which does not exist.'
  remedy: 'Run autoreconf -fi, and see that it ends well; or add {subject} to the tree.'

- kind: makefile-syntax
  role: fatal
  match:
    - '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>(?:missing (?:separator|''?endif|target pattern|''endef)|(?:recipe|commands) commences? before first target|unterminated |extraneous |multiple target patterns|target pattern contains no|Recursive variable|invalid syntax in conditional|mixed implicit and|empty variable name|only one ''else''|target file .* has both|insufficient number of arguments|missing rule before|non-numeric \w+ argument|prerequisites cannot be defined).*?)(?:\. +Stop\.)?$'
    - '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>Fehlender Trenner|Fehlendes Trennzeichen|s.parateur manquant|falta un separador|(?:遗漏|缺失|缺少)分隔符|пропущен разделитель)'
    - '^make: (?:Fatal error in reader: (?P<file>[^\s,]+),|"(?P<file>[^"]+)",?) line (?P<line>\d+): (?P<message>Unexpected end.*|Need an operator|Missing dependency operator|Invalid line type|Badly formed.*)'
    - 'ninja: error: (?P<file>[^\s:]+):(?P<line>\d+): (?P<message>.*)'
    - 'ninja: error: (?P<message>dependency cycle: .*)'
  subject: '{file}'
  summary: '{where} is not well formed: {message}.'
  remedy: 'Fix {where}, or the file that it is generated from. The lines of a recipe must start with a tab, and every @VARIABLE@ must have been substituted.'

- kind: makefile-syntax
  role: hint
  match: '^(?:\S*/)?(?:ba|da)?sh: (?:-c: line \d+: syntax error|1: Syntax error: )'
  subject: 'recipe'
  summary: 'A recipe is not a valid shell command: {message}.'
  remedy: 'Print it with make -n; a variable in it may be empty, or a backslash missing.'

- kind: platform-unknown
  role: fatal
  match: '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>.*(?i:Detecting CPU failed|(?:unsupported|unknown|unrecognized) (?:architecture|platform|cpu|processor|machine|operating system)|(?:architecture|platform) \S* ?(?:is )?not supported).*?)\. +Stop\.$'
  unless: '(?i)cuda|gpu'
  explains: [compile-error, undefined-reference]
  summary: '{where} does not know this machine: {message}.'
  remedy: 'Name the target as the project''s documentation says, or use a version that knows this machine.'

- kind: dependency-version
  role: vague
  match: '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>.*(?i:too old|\d or (?:newer|later|higher|greater)|requires? at least).*?)\. +Stop\.$'
  summary: '{where} refuses the version of a dependency: {message}.'
  remedy: 'Install or load a version that fits.'

- kind: submodule-missing
  role: fatal
  match: '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>.*(?i:submodule).*?)\. +Stop\.$'
  summary: '{where} misses a git submodule: {message}.'
  remedy: 'Run git submodule update --init --recursive.'

- kind: dependency-missing
  role: vague
  match: '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>.*(?i:not (?:be )?found|(?:cannot|can''t|could not|unable to) (?:find|locate)|not installed|please install|(?:ROOT|DIR|HOME|PREFIX)\b.{0,25} (?:not set|not defined|must be set|undefined)).*?)\. +Stop\.$'
  unless: '(?i)compiler|command|\bconfig(?:ure|uration)?\b'
  summary: '{where} misses a dependency: {message}.'
  remedy: 'Install it, or set the variable by which {where} looks for it.'

- kind: unknown
  role: vague
  match: '(?P<file>[^\s:]+):(?P<line>\d+): \*\*\* (?P<message>.*?)\. +Stop\.$'
  summary: '{where} stops the build: {message}.'
  remedy: 'See what {where} tests for.'
