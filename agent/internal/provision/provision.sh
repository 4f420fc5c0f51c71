# Runs each of its arguments as shell code. The first one that fails ends the step.
kiln_lines_left=$#
trap '[ $? != 0 ] || [ $kiln_lines_left = 0 ] || { echo "error: provision ended before its last line; take the exit out of it" >&2; exit 1; }' EXIT
set -e
for kiln_line; do
	kiln_lines_left=$((kiln_lines_left - 1))
	set --
	eval "$kiln_line"
done
