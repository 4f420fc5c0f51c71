# Runs a test under gdb, which prints a backtrace if it crashes. The shell lets the test be a script that ends in exec, as libtool's are.
# A test that runs for longer than the seconds in the file "patience" is stopped, for a backtrace of each thread.
read -r patience <"${0%/*}/patience"
if [ "$patience" -gt 0 ]; then
	(sleep "$patience" && kill -INT $$) >/dev/null 2>&1 &
	backtrace='thread apply all -ascending backtrace 40'
fi
exec gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'set disable-randomization off' \
	-ex 'handle all nostop noprint pass' -ex 'handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT stop print' \
	-ex run -ex 'echo kiln-backtrace\n' -ex "${backtrace:-backtrace 40}" --args /bin/sh -c 'exec "$@"' sh "$@"
