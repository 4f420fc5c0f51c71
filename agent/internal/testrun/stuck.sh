# Runs in a step whose time is up. It first keeps the logs of automake's unfinished tests, which make is about to remove.
for path in "$1"/*.path; do
	[ ! -e "${path%.path}.end" ] && read -r log <"$path" && cat "$log" >"${path%.path}.log" && date +%s%N >"${path%.path}.end"
done 2>/dev/null

# Then it prints a backtrace of each running program that the job has built or installed.
command -v gdb >/dev/null || exit 0
left=10
for process in /proc/[0-9]*; do
	program=$(readlink "$process/exe") || continue
	case $program in /kiln/run/*) continue ;; "$KILN_SOURCE"/* | "${KILN_SOURCE%/*}"/build/* | "$KILN_PREFIX"/* | "${KILN_SOURCE%/*}"/stage/*) ;; *) continue ;; esac
	[ $((left -= 1)) -ge 0 ] || break
	printf '\0%s\0%s\0' "${program##*/}" "$(tr '\0' '\n' <"$process/environ" | sed -n 's/^KILN_TEST_NAME=//p')"
	gdb -nx -batch -iex 'set debuginfod enabled off' -p "${process#/proc/}" -ex 'echo kiln-backtrace\n' -ex 'thread apply all -ascending backtrace 40'
done 2>/dev/null </dev/null
