# What an earlier build has left behind.

- kind: stale-build-tree
  in: configure
  match: 'source directory already configured'
  subject: config.status
  summary: 'The source directory has been configured in place, so it cannot be built from another directory.'
  remedy: 'Run make distclean in the source directory, or delete its config.status.'

- kind: stale-build-tree
  in: configure
  match:
    - '''(?P<subject>\w+)'' (?:has changed since|was (?:not )?set (?:to .* )?in) the previous run'
    - 'changes in the environment can compromise the build|run .* rm \S*(?P<subject>config\.cache)'
  explains: stale-build-tree
  subject: config.cache
  summary: 'configure''s cache was made with other variables: {message}.'
  remedy: 'Delete config.cache, and configure again.'

- kind: stale-build-tree
  in: configure
  match:
    - 'CMakeCache\.txt directory .* is different than|does not match the source .* used to generate cache'
    - 'Does not match the (?:generator|platform|toolset) used previously'
  explains: stale-build-tree
  subject: CMakeCache.txt
  summary: 'The build directory was configured for something else: {message}.'
  remedy: 'Delete CMakeCache.txt and CMakeFiles, or use a new build directory.'

- kind: stale-build-tree
  match:
    - 'Build data file .* (?:references functions or classes that don''t exist|is corrupted)'
    - 'Build directory has been generated with Meson version'
  subject: meson-private
  summary: 'Another version of Meson has made the build directory.'
  remedy: 'Run meson setup --wipe, or use a new build directory.'

- kind: stale-build-tree
  role: fatal
  match: 'is not clean, please run ''(?P<command>make[^'']*)'''
  subject: '{command}'
  summary: 'The source directory has the files of an earlier build.'
  remedy: 'Run {command} there.'

- kind: stale-build-tree
  in: compiler
  match: '(?:has been modified since the precompiled header|PCH file (?:uses an older|built from a different)|one or more PCH files were found, but they were invalid)'
  subject: precompiled header
  summary: 'A precompiled header is out of date: {message}.'
  remedy: 'Delete the .gch or .pch file, or build from clean.'

- kind: stale-build-tree
  match: '(?P<subject>[^\s:]+\.[oa]): file not recognized: [Ff]ile truncated'
  summary: '{subject} is cut short, as an interrupted build leaves it.'
  remedy: 'Delete {subject}, and build again.'
