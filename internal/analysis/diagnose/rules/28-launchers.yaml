# Programs that start MPI jobs.

- kind: launcher-unusable
  in: configure
  match:
    - 'Unable to run (?P<subject>\S+) with option'
    - '(?i)(?:cannot|could not|unable to) (?:run|launch|execute) .{0,40}\b(?P<subject>mpiexec|mpirun|srun|jsrun|aprun)\b|\b(?P<subject>mpiexec|mpirun|srun|jsrun|aprun)\b.{0,30}(?:does not work|is not working|failed to run)'
  summary: '{subject} cannot start a program here: {message}.'
  remedy: 'Try it by hand with one process. Where jobs start only inside an allocation, configure there, or name another launcher or none (for PETSc, --with-mpiexec or --with-batch).'

- kind: launcher-unusable
  match: '(?P<subject>\S+) has detected an attempt to run as root'
  explains: test-failure
  summary: '{subject} refuses to run as root.'
  remedy: 'Run as another user, or set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1.'

- kind: launcher-unusable
  match: '^There are not enough slots available in the system'
  explains: test-failure
  subject: mpirun
  summary: 'mpirun was asked for more processes than it has slots.'
  remedy: 'Ask for fewer, or pass --oversubscribe (for Open MPI 5, --map-by :OVERSUBSCRIBE).'

- kind: launcher-unusable
  match: '^The value of the MCA parameter "(?P<subject>plm_(?:rsh|ssh)_agent)" was set to a path'
  explains: test-failure
  summary: 'mpirun finds no ssh, which it wants even on one node.'
  remedy: 'Install ssh, or set the MCA parameter {subject} to false.'

- kind: launcher-unusable
  match:
    - '^(?P<subject>ORTE|PRTE) was unable to reliably start one or more daemons'
    - '^(?P<subject>srun): error: (?:Unable to (?:allocate resources|create step)|Invalid MPI (?:type|plugin))'
    - '(?P<subject>mpiexec)@\S+ .*(?:error setting up the (?:bootstrap|boostrap) proxies|unable to (?:run bstrap_proxy|launch))'
    - '^The application appears to have been direct launched using "(?P<subject>srun)"'
  explains: test-failure
  summary: '{subject} could not start the job: {message}.'
  remedy: 'Start hostname with the same launcher and options. Check the allocation, the names of the hosts, and that the launcher belongs to the MPI that the program was built with.'
