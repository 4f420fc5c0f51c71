# automake's harness runs its test driver through this script, which leaves each test's result beside itself.
# The file "choose" there sets $run, and perhaps $GTEST_FILTER and $debug, for the test in $name.
own=${0%/*}
unset KILN_TESTS
# make adds this script once more for each .log file that leads to the test's own.
while [ "$1" = /bin/sh ] && [ "$2" = "$0" ]; do shift 2; done
name= log= trs= option=
for word; do
	case $option in
	--test-name) name=$word ;;
	--log-file) log=$word ;;
	--trs-file) trs=$word ;;
	--) break ;;
	esac
	option=$word
done
[ "$name" ] && [ "$log" ] && [ "$trs" ] || exec env "$@"

debug=
. "$own/choose"
if [ ! "$run" ]; then
	printf ':test-result: SKIP\n:global-test-result: SKIP\n:recheck: no\n:copy-in-global-log: no\n' >"$trs"
	exec echo "kiln has not chosen this test" >"$log"
fi
if [ "$debug" ]; then
	for word; do
		shift
		set -- "$@" "$word"
		[ "$word" != -- ] || [ ! "$debug" ] || { set -- "$@" /bin/sh "$own/debug"; debug=; }
	done
fi

result=$own/results/$$-$(date +%s%N)
printf '%s\n' "$name" >"$result"
printf '%s\n' "$PWD/$log" >"$result.path"
KILN_TEST_NAME=$name env "$@"
status=$?
ended=$(date +%s%N)
cat "$trs" >"$result.trs"
cat "$log" >"$result.log"
echo "$ended" >"$result.end"
exit $status
