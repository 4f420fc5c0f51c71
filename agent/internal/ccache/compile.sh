#!/bin/sh
# ccache runs the compiler through this script. If it will keep the result, stderr is a file and the source comes last.
# A message can name a line of any header, so preprocess.sh must hash them whole for a source that has had one.
[ -f /dev/stderr ] || exec "$@"
"$@"
status=$?
if [ -s /dev/stderr ]; then
	for source; do :; done
	mkdir -p "$CCACHE_DIR/talkative" && touch "$CCACHE_DIR/talkative/${source##*/}"
fi
exit "$status"
