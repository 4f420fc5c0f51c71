package term

import (
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Region is the last lines of a live stream, drawn over at each change.
// It leaves the terminal's modes alone, so there is nothing to restore after a kill.
type Region struct {
	Stream *Stream
	height int
}

// Draw replaces the region's lines. With no lines, it clears the region.
func (r *Region) Draw(lines ...string) {
	if r.height == 0 && len(lines) == 0 {
		return
	}
	width, height := r.Stream.Size()
	if room := max(2, height-1); len(lines) > room { // What has scrolled away cannot be drawn over.
		lines = append(lines[:room-1:room-1], fmt.Sprintf("and %d more", len(lines)-room+1))
	}
	var frame strings.Builder
	frame.WriteString("\r")
	if r.height > 0 {
		frame.WriteString(ansi.CursorUp(r.height))
	}
	for _, line := range lines {
		frame.WriteString(ansi.Truncate(line, width-1, "…") + ansi.EraseLineRight + "\n")
	}
	frame.WriteString(ansi.EraseScreenBelow)
	r.height = len(lines)
	_, _ = io.WriteString(r.Stream, frame.String())
}
