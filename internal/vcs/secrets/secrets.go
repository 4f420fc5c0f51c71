// Package secrets recognises files that hold keys, tokens or passwords.
package secrets

import (
	"bytes"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// secretFiles are known by their names, whatever they hold.
var secretFiles = []string{
	"*.env", ".env.*", ".envrc", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".pypirc", ".htpasswd", ".vault-token", "munge.key", "krb5cc_*",
	"*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.keytab", "*.tfstate", ".aws/credentials", ".docker/config.json", ".kube/config",
}

// templateExtensions mark a file that shows what a secret one would look like.
var templateExtensions = []string{".example", ".sample", ".template", ".in"}

var (
	swapFile     = regexp.MustCompile(`^\.(.+)\.sw[a-p]$`)
	backupSuffix = regexp.MustCompile(`(?:[~#]|[._-](?:bak|backup|old|orig|save|copy|tmp|\d+))+$`)
)

// HasSecretName reports whether a path, with slashes, is that of a file which is made to hold secrets, or of a copy of one.
func HasSecretName(name string) bool {
	dir, base := path.Split(strings.ToLower(name))
	originals := []string{base, strings.TrimPrefix(backupSuffix.ReplaceAllString(base, ""), "#")}
	if match := swapFile.FindStringSubmatch(base); match != nil {
		originals = []string{match[1], "." + match[1]}
	}
	return slices.ContainsFunc(originals, func(original string) bool { return isSecretFile(path.Base(dir), original) })
}

func isSecretFile(dir, base string) bool {
	return !slices.Contains(templateExtensions, path.Ext(base)) && slices.ContainsFunc(secretFiles, func(pattern string) bool {
		name := base
		if strings.Contains(pattern, "/") {
			name = dir + "/" + base
		}
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// maxReadBytes bounds what is read of one file.
const maxReadBytes = 1 << 20

// InFile reports whether the text at the start of a file holds a secret. It is false for a file that cannot be read.
func InFile(onDisk string) bool {
	file, err := os.Open(onDisk)
	if err != nil {
		return false
	}
	defer file.Close()
	text, _ := io.ReadAll(transform.NewReader(io.LimitReader(file, maxReadBytes), unicode.BOMOverride(transform.Nop)))
	return InText(strings.ToLower(path.Base(onDisk)), text)
}

// InText reports whether the content of a file with this name holds a secret. It is false for binary content.
func InText(name string, text []byte) bool {
	if swapFile.MatchString(name) { // Vim keeps the lines in any order, with a NUL after each.
		text = bytes.ReplaceAll(text, []byte{0}, []byte("\n"))
		if bytes.Contains(text, []byte("PRIVATE KEY-----\n")) {
			return true
		}
	} else if bytes.IndexByte(text, 0) >= 0 {
		return false
	}
	return slices.ContainsFunc(ownRules, func(r ownRule) bool {
		return bytes.Contains(text, []byte(r.keyword)) && compiled(r.pattern).Match(text)
	}) ||
		gitleaks().find(name, text)
}

// ownRule finds a kind of secret that gitleaks has no suitable rule for.
type ownRule struct{ keyword, pattern string }

var ownRules = []ownRule{
	{"kiln1_", `kiln1_[\w-]{80}`},
	// The key may be indented, or quoted with its line ends escaped or turned into spaces. A program that only names the header has none after it.
	{"PRIVATE KEY", `-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?: +[A-Za-z0-9+/]{40}|(?:\r?\n|\\+[rn])(?:[\s"'#]|\\+[rn]?)*[A-Za-z0-9+/]{4})`},
	{":_", `(?m):_(?:authToken|auth|password) *= *"?[\w+/-]{8}`}, // npm's
	{"PuTTY-User-Key-File-", `(?m)^PuTTY-User-Key-File-`},
	// "-----BEGIN ... PRIVATE KEY" in base64, as in a kubeconfig.
	{"LS0tLS1CRUdJTi", `LS0tLS1CRUdJTi(?:BSU0EgUFJJVkFURSBLRVk|BFQyBQUklWQVRFIEtFW|BQUklWQVRFIEtFW|BPUEVOU1NIIFBSSVZBVEUgS0VZ)`},
	// A password in a URL. One with no digit is mostly a placeholder.
	{"://", `\b[a-z][a-z0-9+]*://[\w.%-]+:(?:[\w.%!~+=-]{5,}\d[\w.%!~+=-]*|[\w.%!~+=-]*\d[\w.%!~+=-]{5,})@\w`},
}
