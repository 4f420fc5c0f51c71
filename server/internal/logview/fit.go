package logview

// maxText is about as much text as a browser lays out without delay. A thousand compiler commands can be twenty times as much.
const maxText = 512 << 10

// Fit returns as many lines around one index as a page can take.
func Fit(lines []Line, around int) []Line {
	start := max(0, min(around, len(lines)-1))
	end := start
	for size := 0; size < maxText && end-start < len(lines); {
		if end < len(lines) {
			size += lines[end].size()
			end++
		}
		if start > 0 {
			start--
			size += lines[start].size()
		}
	}
	return lines[start:end]
}

func (l Line) size() (size int) {
	for _, run := range l.Runs {
		size += len(run.Text)
	}
	return size
}
