- kind: dependency-missing
  role: fatal
  match: 'One or more OS dependencies were not found: \W*(?P<subject>[\w.+-]+)'
  summary: 'The system lacks the package {subject}.'
  remedy: 'Install it, or one of the others that the message names with it.'

- kind: dependency-missing
  role: fatal
  match: '^== FAILED: .*Missing modules for dependencies(?: \([^)]*\))?: (?P<message>(?P<subject>[^\s,]+)(?:, [^\s,]+)*)'
  summary: 'EasyBuild finds no modules for these dependencies: {message}.'
  remedy: 'Build them too with --robot, or add their directory to MODULEPATH.'

- role: stop
  match:
    - '\*\*\* \[(?:\S+: )?(?P<target>[^\]]+)\] (?:(?:[Ee]rror|Fehler|Erreur|Errore|错误|エラー|Ошибка) (?P<status>\d+)|[A-Z])'
    - 'recipe for target ''(?P<target>[^'']+)'' failed'
    - '^g?make(?:\[\d+\])?: +\[(?:\S+: )?(?P<target>[^\]]+)\] Error (?P<status>\d+)$'
    - '^\*\*\* Error code (?P<status>\d+)'
    - 'ninja: build stopped: '
    - '^(?:FAIL|ERROR|XPASS) (?P<target>\S+) \(exit status: (?P<status>\d+)'
    - '^Errors while running CTest|Configuring incomplete, errors occurred|^CMake Generate step failed'
    - '^(?:autoreconf\S*|aclocal\S*|automake\S*|autoheader): (?:error: )?(?P<target>\S+) failed with exit status'
    - '^Command failed: (?P<target>.*)'
    - 'Process completed with exit code (?P<status>[1-9]\d*)'
    - 'ERROR: Job failed|script returned exit code [1-9]|^Finished: FAILURE|marked build as failure'
    - 'did not complete successfully: exit code: (?P<status>\d+)|returned a non-zero code: (?P<status>\d+)'
    - 'The command ".*" (?:failed and )?exited with (?P<status>[1-9]\d*)|Exited with code (?:exit status )?[1-9]'
    - 'error: Bad exit status from|^RPM build errors:|dpkg-buildpackage: error|^dh_auto_\w+: .* returned exit code|==> ERROR: A failure occurred in'
    - '== FAILED: Installation ended unsuccessfully'
    - '^BUILD FAILED$'
    - '^tar: Error is not recoverable'
    - '^\*\* \./configure aborting|^If you think configure made a mistake|^E: Unable to correct problems|^ERROR: (?:configuration|compilation) failed for package'
    - '^ERROR: (?:Build|Installation) of \S+ failed|^ERROR: Failed building wheel for (?P<target>\S+)'
    - 'CalledProcessError: Command .* returned non-zero exit status (?P<status>\d+)'

- role: heading
  match:
    - '^error: (?:builder for ''\S+'' failed|Cannot build ''\S+\.drv'')'
    - '^FAILED: (?:\[code=\d+\] )?(?P<target>\S+)'
    - '^==> (?:\[[^\]]+\] )?Error: (?:ProcessError|ChildError)'

- kind: dependency-missing
  role: fatal
  match: '^==> (?:\[[^\]]+\] )?Error: \w+Error: [\w+.-]+ requires (?:an? )?(?P<subject>[\w+.-]*\w)(?: \w+)? (?:to (?:build|compile)|to be installed)'
  summary: 'A dependency was not found: {message}.'
  remedy: 'Install {subject}, or tell Spack where it is.'

- kind: unknown
  role: vague
  match: '^==> (?:\[[^\]]+\] )?Error: (?:InstallError|RuntimeError|SpackError): (?P<message>.*)'
  summary: 'The package gave up: {message}.'
  remedy: 'Read the lines of its recipe that follow.'
