package diagnose

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// label says what the first finding of a log must be.
type label struct {
	log     string
	kind    string   // "none" for a build that passed.
	lines   []string // Any of them will do.
	subject string
	// says and avoids are patterns for its words. Either may be empty.
	says, avoids string
}

func labels(tb testing.TB) []label {
	tb.Helper()
	tables, _ := filepath.Glob("testdata/*/expected.tsv")
	var list []label
	for _, table := range tables {
		rows := strings.Split(strings.TrimSuffix(string(read(tb, table)), "\n"), "\n")
		for _, row := range rows[1:] {
			cells := strings.Split(row, "\t")
			l := label{log: filepath.Join(filepath.Dir(table), cells[0]), kind: cells[1], lines: strings.Split(cells[2], ","), subject: cells[3]}
			if strings.HasSuffix(rows[0], "\tsays\tavoids") {
				l.says, l.avoids = cells[4], cells[5]
			}
			list = append(list, l)
		}
	}
	if len(list) == 0 {
		tb.Fatal("testdata has no labelled logs")
	}
	return list
}

func read(tb testing.TB, file string) []byte {
	tb.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

func explain(tb testing.TB, log string) []*kilnv1.Finding {
	tb.Helper()
	findings, err := Explain(strings.NewReader(log), Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return findings
}

func (l label) check(t *testing.T, findings []*kilnv1.Finding) {
	t.Helper()
	if l.kind == "none" || len(findings) == 0 {
		if l.kind != "none" || len(findings) > 0 {
			t.Errorf("want %s, got %v", l.kind, findings)
		}
		return
	}
	f := findings[0]
	words := strings.ToLower(f.GetSubject() + " " + f.GetSummary() + " " + f.GetRemedy() + " " + f.GetFile())
	if f.GetKind() != l.kind || !slices.Contains(l.lines, strconv.FormatInt(f.GetLogLine(), 10)) ||
		!strings.Contains(words, strings.ToLower(l.subject)) || f.GetRemedy() == "" {
		t.Errorf("want %s about %q at line %v, got %v", l.kind, l.subject, l.lines, f)
	}
	if said := f.GetSummary() + " " + f.GetRemedy(); !regexp.MustCompile(l.says).MatchString(said) || l.avoids != "" && regexp.MustCompile(l.avoids).MatchString(said) {
		t.Errorf("want it to say %q and to avoid %q, got %v", l.says, l.avoids, f)
	}
}

func TestLabelledLogs(t *testing.T) {
	for _, l := range labels(t) {
		t.Run(strings.TrimPrefix(l.log, "testdata/"), func(t *testing.T) {
			findings := explain(t, string(read(t, l.log)))
			l.check(t, findings)
			checkWellFormed(t, findings)
		})
	}
}

func TestWordings(t *testing.T) {
	files, _ := filepath.Glob("testdata/wordings/*.txt")
	if len(files) == 0 {
		t.Fatal("testdata has no wordings")
	}
	for _, file := range files {
		for i, entry := range strings.Split("\n"+string(read(t, file)), "\n@@ ")[1:] {
			heading, log, _ := strings.Cut(entry, "\n")
			cells := append(strings.SplitN(heading, " ", 3), "")
			t.Run(fmt.Sprint(filepath.Base(file), "/", i, "-", cells[0]), func(t *testing.T) {
				label{kind: cells[0], lines: strings.Split(cells[1], ","), subject: cells[2]}.check(t, explain(t, log))
			})
		}
	}
}

func TestOneFaultIsOneFinding(t *testing.T) {
	for _, l := range labels(t) {
		if findings := explain(t, string(read(t, l.log))); len(findings) > 1 {
			t.Errorf("%s: %v", l.log, findings)
		}
	}
}

func TestDressedLogsGiveTheSameAnswer(t *testing.T) {
	dresses := map[string]string{
		"timestamps": "2025-11-14T10:29:00.1064620Z %[2]s\n",
		"colour":     "\x1b[0;31m%[2]s\x1b[m\n",
		"container":  "#7 %d.25 %s\r\n",
		"download":   "build\tRun make\t2025-11-14T10:29:00.1064620Z %[2]s\n",
		"spack":      "  >> %-8d%s\n",
		"indented":   "      %[2]s\n",
	}
	for _, l := range labels(t) {
		for name, format := range dresses {
			if !strings.Contains(l.log, "tools") {
				continue // The others are dressed already.
			}
			var dressed strings.Builder
			for i, line := range strings.Split(string(read(t, l.log)), "\n") {
				fmt.Fprintf(&dressed, format, i+1, line)
			}
			t.Run(name+"/"+filepath.Base(l.log), func(t *testing.T) { l.check(t, explain(t, dressed.String())) })
		}
	}
}
