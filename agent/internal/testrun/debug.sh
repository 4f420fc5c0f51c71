# Runs a test under gdb, which prints a backtrace if it crashes. The shell lets the test be a script that ends in exec, as libtool's are.
exec gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'set disable-randomization off' \
	-ex 'handle all nostop noprint pass' -ex 'handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT stop print' \
	-ex run -ex 'echo kiln-backtrace\n' -ex 'backtrace 40' --args /bin/sh -c 'exec "$@"' sh "$@"
