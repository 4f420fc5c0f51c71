- kind: cuda-host-compiler
  match:
    - 'unsupported GNU version! (?P<subject>gcc)'
    - '(?i)unsupported (?P<subject>clang|GNU|ICC|ICX|Intel|pgc\+\+|nvc\+\+|NVHPC|xlC|Microsoft Visual Studio) .{0,20}(?:version|configuration)!'
    - 'nvcc fatal +: (?:Unsupported host compiler|Host compiler targets unsupported OS|The version .* of the host compiler .* is not supported|Unsupported (?:NVHPC|PGI) compiler)'
    - '(?P<subject>libc\+\+) is not supported on x86 system'
    - 'No supported (?P<subject>gcc)/g\+\+ host compiler found|is no longer supported as a (?P<subject>host compiler)'
    - 'installed version of (?P<subject>\S+) \([\d.]+\) is (?:greater|less) than the \w+ required version by CUDA'
  explains: [compiler-unusable, compile-error, dependency-missing]
  summary: 'This CUDA toolkit does not accept the host compiler: {message}.'
  remedy: &other-host 'Give nvcc a gcc or clang that it supports (-ccbin, NVCC_CCBIN or CMAKE_CUDA_HOST_COMPILER), or use a newer toolkit.'

- kind: cuda-host-compiler
  in: compiler
  match: 'identifier "(?P<subject>_Float(?:16|32|64|128)x?|__builtin_dynamic_object_size|__builtin_ia32_\w+|__ieee128|__Float(?:32|64)x\d_t|__SV\w+_t)" is undefined'
  summary: 'nvcc cannot read {subject} in {where}: the host compiler or its C library is newer than the toolkit.'
  remedy: *other-host

# CMake quotes nvcc's errors, so these are known without a place too.
- kind: cuda-host-compiler
  match:
    - '(?P<subject>mathcalls\.h)\(\d+\): error: exception specification is incompatible'
    - '\.h\(\d+\): error: identifier "(?P<subject>_Float(?:32|64|128)x?|__builtin_dynamic_object_size|__Float32x4_t)" is undefined'
  explains: [compiler-unusable]
  summary: 'nvcc fails on {subject} in a system header: gcc or the C library is newer than the toolkit.'
  remedy: *other-host

- kind: cuda-host-compiler
  in: compiler
  match: '^'
  when: '/(?:type_traits|c\+\+config\.h|floatn[\w-]*\.h|mathcalls\.h|\w+intrin\.h|math-vector\.h)\(\d+\): error:|^/usr/include/std(?:io|lib)\.h\(\d+\): error: attribute|std_function\.h:.* parameter packs not expanded'
  unless: 'static assertion|incomplete type'
  subject: '{file}'
  summary: 'nvcc cannot read the system header {where} ({message}): gcc or the C library is most likely newer than the toolkit.'
  remedy: *other-host

- kind: cuda-host-compiler
  in: configure
  match: 'CUDA compiler .*/include/(?:c\+\+|bits|\w+-linux-gnu)/(?:\S*/)?(?P<subject>[\w.+-]+)(?:\(\d+\)|:\d+:\d+): error'
  summary: 'nvcc cannot read the system header {subject} in a test program: gcc or the C library is most likely newer than the toolkit.'
  remedy: *other-host

- kind: cuda-host-compiler
  in: configure
  match:
    - '(?i)\b(?:CUDA|nvcc)\b.{0,30}(?:is not compatible|is incompatible|does not support|does not work) (?:with )?(?:the )?(?P<subject>gcc|g\+\+|clang|host compiler)'
    - '(?i)(?P<subject>gcc|g\+\+|clang|host compiler)\b.{0,30}(?:not compatible|incompatible|not supported|too new) (?:with|by|for) (?:the |this )?(?:CUDA|nvcc)'
    - '(?i)(?:invalid|unsupported) (?:host )?compiler for CUDA'
    - '(?i)\b(?:CUDA|nvcc)\b.{0,60}(?:not compatible with the|known to be incompatible with (?:some )?) ?(?P<subject>host compiler|gcc|clang)|nvcc/\S+ compiler combination .{0,20}not .{0,12}supported'
  summary: 'The project refuses this pair of CUDA toolkit and host compiler: {message}.'
  remedy: *other-host

- kind: compiler-unusable
  role: vague
  match: 'nvcc fatal +: Failed to preprocess host compiler properties'
  subject: host compiler
  summary: 'nvcc cannot run its host compiler.'
  remedy: *other-host

- kind: cuda-arch-unsupported
  match:
    - '(?i)Unsupported (?:CUDA )?gpu architecture:? ''?(?P<subject>[\w+.-]*)'
    - 'Value ''(?P<subject>[^'']+)'' is not defined for option ''(?:gpu-architecture|gpu-name|gpu-code|arch)'''
    - 'Unknown arch name ''(?P<subject>[^'']+)'''
    - '(?P<subject>(?:CMAKE_)?CUDA_ARCHITECTURES)(?: must be (?:valid|non-empty)| is empty for target|: \S+ do not all work with this compiler)'
    - '-gpu=(?P<subject>cc\d+) (?:option )?is no longer supported'
    - 'Unsupported gpu code|(?i)(?:invalid|unsupported) (?:target ID|HIP gpu architecture:?) .?(?P<subject>gfx\w+)'
    - '(?i)(?:Unknown|Invalid|Unrecogni[sz]ed) (?:CUDA|GPU) (?:Architecture Name|arch:?|architecture:) [(''"]?(?P<subject>[\w.+]+)'
    - '(?i)(?:choice of|architecture|target) (?P<subject>\w*\d\w*) .{0,40}not (?:accepted|supported) by nvcc'
    - 'GPU arch (?P<subject>sm_\w+) is supported by CUDA versions between'
    - 'SM version specified by \.target is higher than default SM version'
    - 'no (?:NVIDIA |AMD )?(?P<subject>GPU architecture) (?:is )?currently enabled'
    - 'CUDA_ARCHITECTURES is set to "(?P<subject>native)", but no GPU|(?P<subject>CMAKE_CUDA_ARCHITECTURES): .* is not one of the following'
    - '(?:CUDA version|toolkit) \S+ does not support (?P<subject>(?:sm|compute)_\w+)|Could not find fatbin.* (?P<subject>sm_\w+)'
    - 'Option ''--generate-code arch=(?P<subject>[^'']*)'', missing code|cannot find (?:ROCm )?device library for (?P<subject>gfx\w+)|cannot find libdevice for (?P<subject>sm_\w+)'
    - 'requires \.target (?P<subject>sm_\w+) or higher|not supported on \.target ''(?P<subject>sm_\w+)'
    - '(?:CUDA version|toolkit) .* (?:does not support|is not supported with) (?:compute capability )?(?P<subject>cc\d+)'
  explains: [compiler-unusable]
  summary: 'The GPU architecture does not fit this CUDA toolkit or this code: {message}.'
  remedy: 'Take {subject} out of the -gencode or -arch options (or CMAKE_CUDA_ARCHITECTURES), or use a toolkit that has it: nvcc --list-gpu-arch tells.'

- kind: cuda-arch-unsupported
  in: compiler
  match: '(?i)^(?:#error|").*(?P<subject>\bsm_?\d\d+|compute capability(?: \d\.\d)?)'
  summary: '{where} cannot be built for one of the chosen GPU architectures: {message}.'
  remedy: 'Take the architectures that it refuses out of the -gencode or -arch options (or CMAKE_CUDA_ARCHITECTURES).'

- kind: cuda-arch-unsupported
  role: hint
  match: 'no kernel image is available for execution on the device|cudaErrorNoKernelImageForDevice|hipErrorNoBinaryForGpu'
  subject: 'GPU architecture'
  explains: test-failure
  summary: 'The program has no code for this GPU: {message}.'
  remedy: 'Add this GPU''s architecture to the -gencode or -arch options (or CMAKE_CUDA_ARCHITECTURES).'
