# Modules of the Linux kernel. kernel.go has the errors that only the place of the build tells apart.

- kind: kernel-mismatch
  role: fatal
  match: '\*\*\* (?P<message>.*?(?P<subject>CONFIG_\w+).*(?:not supported by|supported by the) .*compiler.*?)\.* +Stop\.|(?P<message>You are building kernel with non-(?P<subject>retpoline) compiler)'
  summary: 'The kernel was built with {subject}, which this compiler does not support.'
  remedy: &kernels-compiler 'Build the module with the compiler that built the kernel: /proc/version names it. Pass it as CC.'

- kind: kernel-mismatch
  role: hint
  match: 'the (?P<key>compiler) differs from the one used to build the kernel'
  explains: [compiler-flag-unsupported, command-missing]
  subject: compiler
  summary: 'The compiler is not the one that built the kernel, and the kernel''s build files need that one.'
  remedy: *kernels-compiler

- kind: kernel-mismatch
  match: 'GPL-incompatible module (?P<module>\S+) uses GPL-only symbol ''(?P<subject>[^'']+)'
  summary: 'This kernel exports {subject} only to GPL modules, and {module} has another licence.'
  remedy: 'Use a version of the module that is made for this kernel, or call a function that the kernel exports to all. The call may come from an inline function of the kernel''s headers.'

- kind: kernel-mismatch
  match: 'module (?P<module>\S+) uses symbol (?P<subject>\S+) from namespace (?P<namespace>\w+), but does not import it'
  unless: WARNING
  summary: 'This kernel has {subject} in the namespace {namespace}, which {module} does not import.'
  remedy: 'Add MODULE_IMPORT_NS for {namespace} to the module, or use a version that is made for this kernel.'

- kind: undefined-reference
  match: '(?:ERROR: (?:modpost: )?)"(?P<subject>[^"]+)" \[(?P<module>\S+)\] undefined!'
  summary: 'Neither the kernel nor a known module exports {subject}, which {module} uses.'
  remedy: 'If another module exports {subject}, name that module''s Module.symvers in KBUILD_EXTRA_SYMBOLS. Otherwise use a version of the module that is made for this kernel.'

- kind: kernel-mismatch
  match:
    - '(?P<subject>[^\s:]+): (?:Invalid module format|disagrees about version of symbol|version magic .* should be)'
    - 'could not insert (?:module )?''?(?P<subject>[^\s:'']+)''?: (?:Unknown symbol in module|Exec format error)'
  explains: kernel-mismatch
  summary: '{subject} was built for another kernel than the one that runs: {message}.'
  remedy: 'Build it against /lib/modules/$(uname -r)/build, and load the modules that it needs first.'

- kind: kernel-mismatch
  match: 'ERROR: Kernel configuration is invalid'
  explains: any
  subject: kernel headers
  summary: 'The kernel tree has not been configured.'
  remedy: 'Point the build at the headers of the kernel that it is for (linux-headers or kernel-devel), or run make oldconfig modules_prepare in that tree.'
