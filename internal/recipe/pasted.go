package recipe

import (
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	markdownFence = regexp.MustCompile("(?m)^(?:```|~~~)[`~]*\\w*[ \t]*\r?$")
	noBreakSpace  = regexp.MustCompile(`[\x{a0}\x{2007}\x{202f}]`)
	zeroWidth     = regexp.MustCompile(`[\x{200b}\x{2060}]`)
)

// CleanPasted takes out of YAML what a copy from a web page or a chat brings along: the fences of a
// Markdown code block, and spaces that only look like spaces. Each line keeps its number.
func CleanPasted(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // It replaces what it cannot decode.
	text = zeroWidth.ReplaceAll(noBreakSpace.ReplaceAll(text, []byte(" ")), nil)
	return markdownFence.ReplaceAll(text, nil)
}
