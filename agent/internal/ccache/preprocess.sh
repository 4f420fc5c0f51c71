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

# is_plain passes for an option that brings in no file which the output hides, and puts no more into the object than
# code and line tables. Any other may embed the command line, a macro's place or the object's name, or write a further file.
is_plain() {
	case $1 in
	-mllvm | -grecord* | -include-pch | -gsplit-dwarf* | -gmodules | -gembed-source | -Wp,-[!DUM]* | -fsanitize-coverage*) false ;;
	[!-]* | -[DUIWOMmglLQx]* | -i[snqdm]* | -[EcowC] | -std* | -ansi | -pedantic* | -pthread | -pipe | -nostd* | -shared | -static* | -rdynamic) ;;
	--param* | --sysroot* | --target=* | -target | -fno-* | -f[pP][iI][cCeE] | -fplt | -fcommon | -fvisibility* | -f*-sections) ;;
	-fstack-protector* | -fstack-clash-protection | -fcf-protection* | -fsanitize* | -flto* | -ffat-lto-objects | -fopenmp | -fopenmp-simd) ;;
	-fomit-frame-pointer | -f*unwind-tables | -fexceptions | -frtti | -fpermissive | -fbuiltin | -ffreestanding | -fms-extensions | -fgnu89-inline) ;;
	-fstrict-* | -fwrapv | -f*signed-char | -f*-math* | -fmath-errno | -ffp-* | -finline* | -funroll* | -ftree-* | -falign* | -ftls-model=* | -ftemplate-*) ;;
	-fdiagnostics-color* | -fcolor-diagnostics | -fdiagnostics-show-* | -fmessage-length=* | -fmax-errors=* | -f*-prefix-map=*) ;;
	*) false ;;
	esac
}

# A comment can silence a warning, and spaces move the columns of debug information. So the text of each header that yields code
# counts, like the source's. Of one that has only macros, such as config.h, the comments and the plain constants do not count,
# unless the compiler has had something to say about this source. The epoch stands for the headers in /usr.
print_headers() {
	awk -v all="$([ -e "$CCACHE_DIR/talkative/${source##*/}" ] && echo yes)" '
		/^# [0-9]+ "/ { split($0, part, "\""); file = part[2]; if (!(file in whole)) { whole[file] = all; files[++count] = file }; next }
		NF { whole[file] = "yes" }
		END {
			for (i = 1; i <= count; i++) {
				if ((file = files[i]) ~ /^(<|\/usr\/)|\/$/) continue
				for (inside = 0; (getline line <file) > 0;) {
					if (whole[file] || line ~ /\\$/ || continued) print line
					else if (inside || line ~ /^[ \t]*\/\*/) { if (line ~ /\*\/.*[^ \t]/) print line; inside = line !~ /\*\// }
					else if (line !~ /^[ \t]*(#[ \t]*define[ \t]+[A-Za-z0-9_]+([ \t]+([0-9][0-9A-Za-z.]*|"[^"]*"))?)?[ \t]*$/) print line
					continued = line ~ /\\$/
				}
				close(file)
			}
		}' "$output"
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
	is_plain "$word" || exit 1 # ccache then leaves the file to the compiler.
	case $previous in
	-o) output=$word ;;
	*) source=$word ;;
	esac
	previous=$word
done
cat -- "$source" >&2 || exit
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
