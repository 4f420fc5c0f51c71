package joblog

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/mask"
	"github.com/kiln/kiln/agent/internal/spool"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// diagnosisDelay leaves time for the lines after an error, which often give its cause.
const diagnosisDelay = 250 * time.Millisecond

// Log passes a job's output to its spool, and diagnoses it on the way.
// The lock is for the timer that publishes findings while a step runs.
type Log struct {
	spool *spool.Spool

	// writing guards masked, which holds back the end of a step's output while that may be the start of a secret.
	writing sync.Mutex
	masked  mask.Stream

	mu       sync.Mutex
	analyzer *diagnose.Analyzer
	midLine  bool
	progress *kilnv1.Result
	errors   int
	pending  *time.Timer
	// forecast was last published at forecastAt. stepBytes is what the step has printed.
	forecast   *Forecast
	forecastAt time.Time
	stepBytes  int64
	// mentions records, for each SDK's directory, whether one of the recipe's own steps has printed it. Those steps are not traced.
	mentions  map[string]bool
	isOwnStep bool
}

// New returns an empty log.
func New(spool *spool.Spool, options diagnose.Options) *Log {
	return &Log{spool: spool, masked: mask.Stream{Mask: spool.Mask}, mentions: map[string]bool{}, analyzer: diagnose.New(options)}
}

// Watch has the log look out for a directory; see Mentions. It may be called only between steps.
func (l *Log) Watch(dir string) { l.mentions[dir] = false }

// Analyzer returns the analyzer that has read the last step's output. It may be used only between steps.
func (l *Log) Analyzer() *diagnose.Analyzer { return l.analyzer }

// Mentions reports whether a step of the recipe's own has printed a path below a watched directory.
func (l *Log) Mentions(dir string) bool { return l.mentions[dir] }

// Size returns how much has been written.
func (l *Log) Size() int64 { return l.spool.Size() }

// Tail returns the end of a step's output.
func (l *Log) Tail(step *kilnv1.Step) []byte {
	const size = 64 << 10
	data, _ := l.spool.Range(max(step.GetLogStart(), step.GetLogEnd()-size), step.GetLogEnd())
	return data
}

// PlainLine turns a job's output into a short line for a finding.
// Unlike finding.Printable, which marks every control code with "?", it removes colours and surrounding space.
func PlainLine(text string) string {
	return fmt.Sprintf("%.300s", strings.TrimSpace(strings.ToValidUTF8(ansi.Strip(text), "?")))
}

func (l *Log) Write(p []byte) (int, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.add(l.masked.Next(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (l *Log) add(masked []byte) error {
	n, err := l.spool.Write(masked)
	l.analyze(masked[:n])
	return err
}

// WriteMarked adds lines that have a mark before each. plain has the same lines without their marks, for the diagnosis.
func (l *Log) WriteMarked(marked, plain []byte) error {
	_, err := l.spool.Write(l.spool.Mask.Bytes(marked))
	l.analyze(l.spool.Mask.Bytes(plain))
	return err
}

func (l *Log) analyze(p []byte) {
	if len(p) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.analyzer.Write(p)
	l.midLine = p[len(p)-1] != '\n'
	for dir, mentioned := range l.mentions {
		l.mentions[dir] = mentioned || l.isOwnStep && bytes.Contains(p, []byte(dir+"/"))
	}
	if errors := l.analyzer.Errors(); errors != l.errors && l.pending == nil && l.progress != nil {
		l.pending = time.AfterFunc(diagnosisDelay, l.publishFindings)
	}
	l.stepBytes += int64(len(p))
	if l.forecast != nil && time.Since(l.forecastAt) > time.Second {
		l.publishForecast()
	}
}

// Notef adds a line of kiln's own. If that fails, so does the next step's output.
func (l *Log) Notef(format string, args ...any) {
	line := "kiln: " + strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ") + "\n"
	if l.midLine {
		line = "\n" + line
	}
	_ = l.add(l.spool.Mask.Bytes([]byte(line)))
}

// StartStep begins a step's part of the log, and publishes the job's progress.
func (l *Log) StartStep(name, dir string, progress *kilnv1.Result, forecast *Forecast) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.analyzer.StartStep(name, dir)
	l.isOwnStep = recipe.IsOwnStep(name)
	l.progress, l.errors = proto.CloneOf(progress), l.analyzer.Errors()
	l.forecast, l.stepBytes = forecast, 0
	l.publishForecast()
}

func (l *Log) publishForecast() {
	l.forecastAt = time.Now()
	l.progress.ExpectedDuration = l.forecast.Total(l.forecastAt, l.stepBytes)
	l.spool.SetProgress(l.progress)
}

// SetReason publishes a note on the state of the running step.
func (l *Log) SetReason(name, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, step := range l.progress.GetSteps() {
		if step.GetName() == name {
			step.Reason = reason
			l.spool.SetProgress(l.progress)
		}
	}
}

// AddTests publishes the results of tests that have just ended in the running step.
func (l *Log) AddTests(results []*kilnv1.TestResult) {
	const mostNamed = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progress == nil || len(results) == 0 {
		return
	}
	l.progress.Tests = kilnv1.CountTests(l.progress.GetTests(), results)
	for _, test := range kilnv1.FailedTests(results) {
		if len(l.progress.GetFailedTests()) < mostNamed {
			l.progress.FailedTests = append(l.progress.FailedTests, test.GetName())
		}
	}
	l.spool.AddTests(results)
	l.spool.SetProgress(l.progress)
}

// EndStep stops publishing, so that the job can use the analyzer by itself until the next step.
func (l *Log) EndStep() {
	l.writing.Lock()
	_ = l.add(l.masked.Flush()) // If that fails, so does the next step's output.
	l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending != nil {
		l.pending.Stop()
	}
	l.progress, l.pending, l.forecast = nil, nil, nil
}

func (l *Log) publishFindings() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progress != nil {
		l.progress.Findings, l.errors, l.pending = l.analyzer.Findings(diagnose.Undecided), l.analyzer.Errors(), nil
		l.spool.SetProgress(l.progress)
	}
}
