package diagnose

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
	"github.com/kiln/kiln/internal/analysis/finding"
)

const maxConfigLogs = 64

// probe is one test that configure, CMake or Meson ran. Most probes that fail are harmless.
type probe struct {
	title   string
	command string
	cause   *event // Never changed once set.
}

// autoconfLog is the file in which an autoconf configure script logs its tests.
const autoconfLog = "config.log"

// configLog follows the probes in a config.log, a meson-log.txt or a log of CMake.
type configLog struct {
	active  bool
	probes  [4]probe // The latest first.
	failure configFailure
}

// configFailure is what configure's own log says about its fatal error and the probes before it.
type configFailure struct {
	path   string
	fatal  *event
	probes [4]probe
}

// ReadConfigLog reads a log that the configure step, which has failed, left at treePath:
// a config.log, a meson-log.txt or one of CMake's. Of an unreadable log the readable part is used.
func (a *Analyzer) ReadConfigLog(treePath string, r io.Reader) {
	inner := New(a.options)
	inner.step.configLog.active = true
	_, _ = io.Copy(inner, r)
	log := inner.snapshot().configLog
	if log.failure.fatal == nil && path.Base(treePath) == autoconfLog || len(a.configLogs) == maxConfigLogs {
		return
	}
	if log.failure.fatal == nil { // CMake's logs do not say how it ended.
		log.failure.probes = log.probes
	}
	log.failure.path = treePath
	a.configLogs = append(a.configLogs, log.failure)
}

func (s *scanner) scanConfigLog(line logtext.Line) bool {
	c, text := &s.configLog, line.Text
	rest, numbered := strings.CutPrefix(text, "configure:")
	if _, ok := leadingNumber(rest); numbered && ok {
		_, rest, _ = strings.Cut(rest, ": ")
		return c.readNumbered(rest)
	}
	switch {
	case hasAnyPrefix(text, "This file contains any messages produced by compilers", "Build started at 2"):
		c.active = true
	case !c.active:
		return false
	case strings.HasPrefix(text, "configure: exit "):
		c.active = false
	case hasAnyPrefix(text, "Running compile:", "Sanity testing", "Determining ", "Performing ", "Compiling the ", "kind: \"try_"):
		c.start(text)
	case hasAnyPrefix(text, "Command line:", "Sanity check compiler command line:", "Run Build Command"):
		c.probes[0].command = text
	default:
		return false
	}
	return true
}

// readNumbered reads the text after "configure:123: ". It reports false for configure's errors and warnings, which the rules
// handle.
func (c *configLog) readNumbered(text string) bool {
	switch {
	case hasAnyPrefix(text, "error:", "WARNING:"):
		return false
	case strings.HasPrefix(text, "checking "):
		c.active = true
		c.start(text)
	case text == "result: yes":
		c.probes[0].cause = nil
	case strings.Contains(text, " conftest") && c.probes[0].cause == nil:
		c.active = true
		c.probes[0].command = text
	}
	return true
}

func (c *configLog) start(title string) {
	copy(c.probes[1:], c.probes[:])
	c.probes[0] = probe{title: title}
}

// take reports whether an event belongs to a probe, and so is no failure of the build.
func (c *configLog) take(e *event) bool {
	switch {
	case !c.active:
		return false
	case e.from == fromConfigure:
		if e.role != roleHint && c.failure.fatal == nil {
			fatal := *e
			c.failure = configFailure{fatal: &fatal, probes: c.probes}
		}
		return false
	case strings.HasPrefix(e.text, "configure:"):
		return false
	}
	known := c.probes[0].cause
	if e.rule.kind != finding.Unknown && (known == nil || explains(e, known)) && !isVersionQuery(e) {
		cause := *e
		c.probes[0].cause = &cause
	}
	return true
}

// isVersionQuery recognises an error about one of the options with which configure asks a compiler for its version.
func isVersionQuery(e *event) bool {
	return slices.Contains([]string{"-V", "-qversion", "-version", "--version", "-v"}, e.value("subject"))
}

// refineByConfigLog attaches to configure's first error the failed probe that caused it.
func refineByConfigLog(causes []cause, inline configFailure, logs []configFailure) []cause {
	if len(causes) == 0 {
		return causes
	}
	first := &causes[0]
	if first.from != fromConfigure && first.failure.from != fromConfigure {
		return causes
	}
	for _, log := range append(slices.Clone(logs), inline) {
		if log.fatal != nil && !endsWithSameError(log.fatal.message, first.failure.message) {
			continue
		}
		first.hasLog = first.hasLog || log.fatal != nil
		if p, ok := log.culprit(first); ok {
			first.probe, first.probeLog = p, log.path
			break
		}
	}
	return causes
}

// endsWithSameError reports whether two logs end with the same error. One of them may have warnings in front of it.
func endsWithSameError(a, b string) bool {
	return a == b || strings.HasSuffix(a, " "+b) || strings.HasSuffix(b, " "+a)
}

// culprit returns the probe that caused the error: the last one if it failed, or an earlier one whose subject the error names.
func (f configFailure) culprit(c *cause) (probe, bool) {
	said := strings.ToLower(c.message + " " + c.failure.message)
	for i, p := range f.probes {
		if p.cause == nil {
			continue
		}
		name := strings.ToLower(stem(cmp.Or(p.cause.value("subject"), p.cause.value("key"))))
		named := len(name) > 2 && strings.Contains(said, name)
		if named || i == 0 && f.isCausedByLastProbe(c) {
			return p, true
		}
	}
	return probe{}, false
}

// isCausedByLastProbe reports whether an error is of a kind that the probe just before it usually causes.
func (f configFailure) isCausedByLastProbe(c *cause) bool {
	isAutoconf := f.fatal != nil && f.fatal.file == ""
	switch c.rule.kind {
	case finding.CompilerUnusable:
		return true
	case finding.DependencyMissing:
		return isAutoconf
	case finding.Unknown:
		return isAutoconf && c.failure.isTerse()
	}
	return false
}

// stem returns "z" for /usr/lib/libz.so.1 and for -lz.
func stem(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return strings.TrimPrefix(strings.TrimPrefix(name, "-l"), "lib")
}

// overrules reports whether the probe's failure names the cause better than configure's own words.
func (p probe) overrules(kind string) bool {
	switch p.cause.rule.kind {
	case finding.CompileError, finding.HeaderMissing, finding.DependencyMissing, finding.CommandMissing:
		return kind == finding.Unknown && p.cause.rule.kind != finding.CompileError
	case finding.UndefinedReference:
		return kind == finding.Unknown
	}
	return true
}
