package ccache

import (
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// StatsVariable names a file to which ccache 4.4 and later add the outcome of each call.
const StatsVariable = "CCACHE_STATSLOG"

// Count counts the hits and misses in that file's text. It returns nil if nothing was compiled.
func Count(statsLog string) *kilnv1.CompilerCache {
	counts := &kilnv1.CompilerCache{}
	for line := range strings.Lines(statsLog) {
		switch strings.TrimSpace(line) {
		case "preprocessed_cache_hit", "direct_cache_hit":
			counts.Hits++
		case "cache_miss", "recache":
			counts.Misses++
		case "unsupported_compiler_option", "unsupported_source_language", "unsupported_code_directive", "bad_compiler_arguments",
			"multiple_source_files", "could_not_use_precompiled_header", "could_not_use_modules", "output_to_stdout":
			counts.Uncacheable++
		}
	}
	if counts.GetHits()+counts.GetMisses()+counts.GetUncacheable() == 0 {
		return nil
	}
	return counts
}
