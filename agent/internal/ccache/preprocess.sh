#!/bin/sh
# ccache runs the preprocessor through this script, and hashes its stderr along with its output.
# What is printed here is what that output hides, though it can change the object or the verdict.

# nvcc -E shows one GPU's view of the source. nvcc -M names the files of every view, the host's too.
print_nvcc_files() (
	skip=
	for word; do
		shift
		case $skip$word in
		yes*) skip= ;;
		-o | -MF | -MT | -MQ) skip=yes ;;
		-E | -MD | -MMD | -MP | -MF?* | -MT?*) ;;
		*) set -- "$@" "$word" ;;
		esac
	done
	printf '%s\n' "$@"
	files=$("$@" -M 2>/dev/null) && [ -n "$files" ] || exit 1
	set -f
	# shellcheck disable=SC2046
	cat -- $(printf '%s\n' "${files#*:}" | tr -d '\\')
)

# A comment can silence a warning, and spaces move the columns of debug information. So the text of each header
# that yields code counts, like the source's; a config.h yields none. The epoch stands for those in /usr.
print_headers() {
	awk '
		/^# [0-9]+ "/ { split($0, part, "\""); file = part[2] ~ /^(<|\/usr\/)/ || part[2] in seen ? "" : part[2]; next }
		file != "" && NF { seen[file]; while ((getline line <file) > 0) print line; close(file); file = "" }' "$output"
}

# print_real_dirs says where the system headers really lie. It fails if that would not do, since a header is itself a symlink.
print_real_dirs() (
	set -f
	IFS='
'
	dirs=$IFS.$IFS
	# shellcheck disable=SC2013
	for header in $(awk -F '"' '/^# 1 ".*" 1 3/ && !seen[$2]++ { print $2 }' "$output"); do
		[ -h "$header" ] && exit 1
		case $dirs in
		*"$IFS${header%/*}$IFS"*) ;;
		*) dirs=$dirs${header%/*}$IFS ;;
		esac
	done
	# shellcheck disable=SC2086
	exec realpath -e -- $dirs
)

preprocess() {
	if [ -z "$to_stdout" ]; then "$@"; else "$@" >"$output"; fi
}

case $1 in
*nvcc | */nvcc.real)
	print_nvcc_files "$@" >&2 && exec "$@"
	exit 1
	;;
esac

output='' previous='' to_stdout=''
for word; do
	case $previous:$word in
	-o:*) output=$word ;;
	*:-fcallgraph-info* | *:-fdump-* | *:-fopt-info*=* | *:-fsave-optimization-record* | *:-aux-info | *:-ftime-trace*)
		exit 1 # They write a file that ccache would not bring back.
		;;
	*:[!-]*.[cCS] | *:[!-]*.cc | *:[!-]*.cpp | *:[!-]*.cxx) cat -- "$word" >&2 ;;
	esac
	previous=$word
done
if [ -z "$output" ]; then # A ccache from before 4.6.2 reads the preprocessor's stdout.
	output=$CCACHE_DIR/tmp/preprocessed.$$.$(date +%N) to_stdout=yes
	trap 'rm -f "$output"' EXIT
	mkdir -p "${output%/*}"
fi

# gcc resolves every path at which it looks for a system header. That is most of its system calls, which tracing
# makes dear. Here it is enough to resolve the directories of those that it has found.
case ${1##*/} in
*clang*) false ;;
*) preprocess "$@" -fno-canonical-system-headers && print_real_dirs >&2 ;;
esac || preprocess "$@" || exit
if [ -n "$to_stdout" ]; then
	cat "$output" || exit
fi
print_headers >&2
