package gitdir

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/internal/disk"
)

// QuestionsFile is in a step's temporary directory. GIT_TRACE has git add a line to it before it starts on a command.
const QuestionsFile = ".kiln-git-questions"

// unknownQuestion replaces a git command that cannot be read from the file.
var unknownQuestion = []string{"..."}

// questions reads a QuestionsFile as it grows.
type questions struct {
	file   *os.File
	offset int64
}

func createQuestions(tempDir string) (*questions, error) {
	path := tempDir + "/" + QuestionsFile
	if err := disk.RemoveAll(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return &questions{file: file}, err
}

func (q *questions) remove() {
	_ = errors.Join(q.file.Close(), os.Remove(q.file.Name())) // The step may have removed it.
}

// next returns the commands, each with its arguments, that git has begun since the last call.
func (q *questions) next() (asked [][]string) {
	const longestLine = 1 << 20
	info, err := q.file.Stat()
	if atPath, absent := os.Lstat(q.file.Name()); err != nil || info.Size() < q.offset || absent == nil && !os.SameFile(info, atPath) {
		return [][]string{unknownQuestion} // The step has emptied its temporary directory, and git has begun another file.
	} else if info.Size() == q.offset {
		return nil
	}
	lines := bufio.NewReaderSize(io.NewSectionReader(q.file, q.offset, math.MaxInt64-q.offset), int(min(info.Size()-q.offset+1, longestLine)))
	for q.offset < info.Size() {
		line, err := lines.ReadSlice('\n')
		if err != nil && len(line) >= longestLine {
			return append(asked, unknownQuestion)
		} else if err != nil { // git is still writing it, and so has not answered yet.
			break
		}
		q.offset += int64(len(line))
		if question := parseTraceLine(string(line)); question != nil {
			asked = append(asked, question)
		}
	}
	return asked
}

// parseTraceLine returns nil for a line that is not a built-in command. Aliases and git's own scripts all run built-in commands.
func parseTraceLine(line string) []string {
	_, quoted, isCommand := strings.Cut(line, "trace: built-in: git ")
	if !isCommand {
		return nil
	}
	question, err := shellquote.Split(quoted)
	if err != nil || len(question) == 0 { // An argument has a newline.
		return unknownQuestion
	}
	return question
}
