package diagnose

import (
	"slices"
	"strings"
)

// isProgress recognises a line that announces work: a command, or a build tool's short form of one.
// The more of them follow an error, the less likely it is to have stopped the build.
func isProgress(text string) bool {
	word, rest, _ := strings.Cut(text, " ")
	switch word {
	case "+", "++", "$", "##[group]Run", "Making", "PASS:", "Compiling", "Building", "Linking", "Installing", "Generating", "Start":
		return true
	case "--":
		return !hasAnyPrefix(rest, "Configuring incomplete", "Build files have", "  ") // pkg-config's words are indented.
	case "libtool:":
		return hasAnyPrefix(rest, "compile: ", "link: ", "install: ", "relink: ", "finish: ") && !isLibtoolComplaint(rest)
	case "autoreconf:":
		return strings.HasPrefix(rest, "running: ")
	case "config.status:":
		return hasAnyPrefix(rest, "creating ", "executing ", "linking ")
	}
	return isScript(text) || isCounter(text) || isSilentRule(word, rest) || isCommand(word, rest) || isPrompt(text)
}

// Before version 2.4.3 libtool gave its errors the prefix of its commands.
func isLibtoolComplaint(text string) bool {
	_, rest, _ := strings.Cut(text, ": ")
	isSentence := strings.IndexByte(rest, '-') < 0 && strings.IndexByte(rest, '/') < 0
	return isSentence || hasAnyPrefix(rest, "`", "'", "cannot ", "warning", "error", "unable ", "unrecogni", "false ", "you must")
}

// isScript recognises "./gen.sh table", but not its complaints, which have a colon.
func isScript(text string) bool {
	return strings.HasPrefix(text, "./") && !strings.ContainsAny(text, ":(")
}

// isCounter recognises "[ 50%]" and "[3/9]".
func isCounter(text string) bool {
	rest, ok := strings.CutPrefix(text, "[")
	if !ok {
		return false
	}
	after := strings.TrimLeft(rest, " 0123456789")
	return after != rest && hasAnyPrefix(after, "%]", "/")
}

// isSilentRule recognises "CC       ring.lo".
func isSilentRule(word, rest string) bool {
	switch word {
	case "CC", "CXX", "CCLD", "CXXLD", "FC", "F77", "PPFC", "PPF77", "FCLD", "F77LD", "CPPAS", "CCAS", "AS", "AR", "LD",
		"GEN", "GENERATE", "NVCC", "LN", "LEX", "YACC", "LN_S", "INSTALL", "LINK":
		return !strings.Contains(rest, ": ")
	}
	return false
}

func isCommand(word, rest string) bool {
	name := word[strings.LastIndexByte(word, '/')+1:]
	switch name {
	case "echo", "printf", "depbase=`echo", "cd", "mv", "rm", "cp", "ln", "mkdir", "install", "ar", "ranlib", "sed", "ccache":
		return rest != ""
	case "sh", "bash", "if", "test", "for":
		return strings.ContainsAny(rest, ";&=")
	}
	for part := range strings.SplitSeq(name, "-") { // As in aarch64-linux-gnu-gcc-12.
		switch part {
		case "cc", "c++", "gcc", "g++", "gfortran", "clang", "clang++", "flang", "nvcc", "nvc", "nvc++", "nvfortran", "icc", "icpc",
			"icx", "icpx", "ifort", "ifx", "xlc", "xlC", "xlf", "mpicc", "mpicxx", "mpic++", "mpif90", "mpifort", "hipcc", "ftn":
			return !strings.HasSuffix(name, ":") && (strings.HasPrefix(strings.TrimSpace(rest), "-") || strings.Contains(rest, " -o "))
		}
	}
	return false
}

// isPrompt recognises "user@host:dir$ " and "[user@host dir]$ ".
func isPrompt(text string) bool {
	at := strings.IndexByte(text, '@')
	return at > 0 && !strings.ContainsAny(text[:at], " :/") &&
		(strings.Contains(text[at:], "$ ") || strings.Contains(text[at:], "# ") || strings.HasSuffix(text, "$"))
}

// isTyped recognises a command that a user typed, or that a script echoed.
func isTyped(text string) bool {
	return hasAnyPrefix(text, "+ ", "$ ", "##[group]Run ") || isPrompt(text)
}

// runsAutogen reports whether the log is in the autogen stage after a command. before says whether it was in that stage until
// then.
func runsAutogen(command string, before bool) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(command, word) })
	}
	return !has("/configure", " cmake", " make", " meson", " ninja") && (before || has("autogen", "autoreconf", "/bootstrap", "buildconf"))
}
