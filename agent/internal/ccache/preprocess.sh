#!/bin/sh
# ccache runs the preprocessor through this script, and hashes its stderr along with its output.
# What is printed here is what that output hides, though it can change the object or the verdict.
case $1 in
*nvcc | */nvcc.real)
	# nvcc -E shows one GPU's view of the source. nvcc -M names the files of every view, the host's too.
	files=$(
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
		printf '%s\n' "$@" >&2
		"$@" -M 2>/dev/null
	) && [ -n "$files" ] || exit 1
	set -f
	# shellcheck disable=SC2046
	cat -- $(printf '%s\n' "${files#*:}" | tr -d '\\') >&2 || exit 1
	;;
*)
	output= previous=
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
	if [ -n "$output" ]; then
		"$@" || exit
	else # A ccache from before 4.6.2 reads the preprocessor's stdout.
		output=$CCACHE_DIR/tmp/preprocessed.$$.$(date +%N)
		trap 'rm -f "$output"' EXIT
		mkdir -p "${output%/*}" && "$@" >"$output" && cat "$output" || exit
	fi
	# A comment can silence a warning, and spaces move the columns of debug information. So the text of each header
	# that yields code counts, like the source's; a config.h yields none. The epoch stands for those in /usr.
	awk '
		/^# [0-9]+ "/ { split($0, part, "\""); file = part[2] ~ /^(<|\/usr\/)/ || part[2] in seen ? "" : part[2]; next }
		file != "" && NF { seen[file]; while ((getline line <file) > 0) print line; close(file); file = "" }' "$output" >&2
	exit
	;;
esac
exec "$@"
