- kind: compiler-crash
  in: compiler
  match:
    - '(?i)internal compiler error|^internal error|^INTERNAL Interrupt'
    - '(?i)Internal Compiler Error|assertion failed (?:at|:) '
    - '^(?:unrecognizable insn|insn does not satisfy its constraints|unable to find a register to spill|unable to generate reloads|could not split insn)'
  explains: [compiler-crash, compile-error]
  subject: '{file}'
  summary: 'The compiler crashed at {where}: {message}.'
  remedy: &crash 'Build this file with less optimisation or another version of the compiler, and report the crash with the preprocessed source. If it does not repeat, suspect the machine''s memory.'

- kind: compiler-crash
  match:
    - '(?i)internal compiler error'
    - '(?:Segmentation fault|Aborted|Illegal instruction|Bus error) signal terminated program (?P<subject>\S+)'
    - 'unable to execute command: (?:Segmentation|Abort|Illegal|Bus error|Trace)'
    - '(?:frontend|assembler|linker) command failed (?:due to signal|with exit code (?:70|13\d))'
    - 'PLEASE submit a bug report to '
    - ': ICE: '
    - 'The compiler has encountered an unexpected problem|[Ii]nternal error: (?:Segmentation fault|Aborted|Illegal instruction|Bus error) \(program (?P<subject>[^)]+)|Fatal error in (?P<subject>\S+) ?: (?:Segmentation|Signal|Bus|Abort)'
    - '/(?:llc|opt): .*\.ll:\d+:\d+: error: '
    - 'BFD .* assertion fail|: Internal error(?:, aborting| in \w+) at |fatal internal error: |nvcc error +: ''(?P<subject>[^'']+)'' core dumped'
    - '^(?:ptxas|nvlink|fatbinary) fatal +: .*Internal error|^fatal internal error: '
    - 'error in backend: |^LLVM ERROR: '
    - '''(?P<subject>[^'']+)'' died (?:due to signal|with status)'
    - '(?P<subject>[^\s/]+) (?:TERMINATED by|terminated with) signal \d+'
    - 'error #10106: .*?(?P<subject>[^\s/]+), terminated by'
    - ': internal error: (?:backend signals|\d+_\d+)|\bld(?:\.\w+)?: (?:BFD .* )?internal error'
    - '1500-004 \(U\)|1501-230 \(S\)'
    - '15\d\d-\d+ \([SU]\) .*contact your Service'
    - '^ftn-\d+ \S+: INTERNAL|^Error detected +:: +File '
    - 'error #10105: .*core dumped|error #10014: problem during multi-file optimization compilation \(code [34]\)'
  summary: 'The compiler crashed: {message}.'
  remedy: *crash
