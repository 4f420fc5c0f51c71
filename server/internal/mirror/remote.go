package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/git"
)

const (
	listingTime = time.Minute
	fetchTime   = 30 * time.Minute
)

var hashForm = regexp.MustCompile(`^[0-9a-f]+$`)

// IsHash reports whether text is the full name of a git object.
func IsHash(text string) bool {
	return (len(text) == 40 || len(text) == 64) && hashForm.MatchString(text)
}

// Listing is what a repository has now.
type Listing struct {
	// Branches and Tags have commits by short names.
	Branches, Tags map[string]string
	// Default is the branch that a clone starts on, or "".
	Default string
}

// List asks the repository for its refs, and fetches nothing.
func (c *Cache) List(ctx context.Context) (Listing, error) {
	l := Listing{Branches: map[string]string{}, Tags: map[string]string{}}
	out, err := c.call(ctx, git.In("/"), c.Repository, listingTime, []string{"ls-remote", "--symref"}, "HEAD", "refs/heads/*", "refs/tags/*")
	for line := range strings.Lines(out) {
		// The commit of an annotated tag follows it, as NAME^{}.
		hash, ref, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "^{}"), "\t")
		if name, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch && IsHash(hash) {
			l.Branches[name] = hash
		} else if name, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag && IsHash(hash) {
			l.Tags[name] = hash
		} else if name, isDefault := strings.CutPrefix(hash, "ref: refs/heads/"); isDefault && ref == "HEAD" {
			l.Default = name
		}
	}
	return l, err
}

// Peek returns a file of the default branch, or nil. It fetches one commit into scratch, which is an empty directory.
// paths are the names that the file may have.
func (c *Cache) Peek(ctx context.Context, scratch string, paths ...string) ([]byte, error) {
	listing, err := c.List(ctx)
	commit, gitDir := listing.Branches[listing.Default], scratch+"/git"
	if err != nil || commit == "" {
		return nil, err
	} else if err := create(ctx, gitDir, commit); err != nil {
		return nil, err
	} else if _, err := c.call(ctx, git.At(gitDir), c.Repository, fetchTime, []string{"fetch", "--quiet", "--depth=1", "--no-tags"}, "HEAD"); err != nil {
		return nil, err
	}
	for _, path := range paths {
		var text boundedBuffer
		if git.At(gitDir).Pipe(ctx, nil, &text, "cat-file", "blob", "FETCH_HEAD:"+path) == nil {
			return text.text.Bytes(), nil
		}
	}
	return nil, nil
}

// call runs a git command that reaches another repository. It never prompts.
func (c *Cache) call(ctx context.Context, in git.Repository, remote Address, limit time.Duration, command []string, refs ...string) (string, error) {
	target, protocols := remote.String(), strings.Join(remoteSchemes, ":")
	if remote.Scheme == Local {
		resolved, err := c.localPath(remote)
		if err != nil {
			return "", err
		}
		target, protocols = resolved, Local
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	in = in.With("GIT_ALLOW_PROTOCOL="+protocols, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "LC_ALL=C", "GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=120",
		"GIT_SSH_COMMAND="+cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh")+" -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30")
	in, credentials := c.credentials(in, remote)
	var out boundedBuffer
	switch err := in.Pipe(ctx, nil, &out, slices.Concat(credentials, command, []string{"--", target}, refs)...); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("cannot read %s: no answer within %v", remote, limit)
	case out.full:
		return "", fmt.Errorf("cannot read %s: its list of refs is past the limit of 64 MiB", remote)
	case err != nil:
		return "", fmt.Errorf("cannot read %s: %s", remote, c.gitMessage(err))
	}
	return strings.ToValidUTF8(out.text.String(), "\uFFFD"), nil // A ref's name may not have a question mark.
}

// credentials offers the token to the repository's own host alone, and has no other helper store it.
func (c *Cache) credentials(in git.Repository, remote Address) (_ git.Repository, options []string) {
	if c.Token == "" || remote.Scheme != c.Repository.Scheme || remote.Host != c.Repository.Host || !IsPrivate(remote.Scheme, remote.Host) {
		return in, nil
	}
	key := "credential." + remote.Scheme + "://" + remote.Host + ".helper="
	const helper = `!f() { printf 'username=x-access-token\npassword=%s\n' "$KILN_GIT_TOKEN"; }; f`
	return in.With("KILN_GIT_TOKEN=" + c.Token), []string{"-c", key, "-c", key + helper}
}

// IsPrivate reports whether a secret may travel to a host: over HTTPS, or within this machine.
func IsPrivate(scheme, hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	return scheme == "https" || scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// localPath follows symlinks each time, since they can change.
func (c *Cache) localPath(a Address) (string, error) {
	path, err := filepath.EvalSymlinks(a.Path)
	if err != nil || !disk.IsDir(path) {
		return "", fmt.Errorf("the coordinator's machine has no directory %s", a.Path)
	}
	if data, err := filepath.EvalSymlinks(c.Forbidden); err != nil || disk.Within(path, data) {
		return "", cmp.Or(err, fmt.Errorf("%s lies in the coordinator's data directory", a.Path))
	}
	return path, nil
}

// gitMessage returns git's error on one line, without its advice for people at a terminal.
func (c *Cache) gitMessage(err error) string {
	const longest = 400
	text := err.Error()
	if _, said, found := strings.Cut(text, ": "); found && strings.HasPrefix(text, "git ") {
		text = said
	}
	text, _, _ = strings.Cut(text, "fatal: Could not read from remote repository.")
	if c.Token != "" {
		text = strings.ReplaceAll(text, c.Token, "***")
	}
	return finding.Printable(strings.Join(strings.Fields(strings.ReplaceAll(text, "fatal: ", "")), " "), longest)
}

type boundedBuffer struct {
	text bytes.Buffer
	full bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.full = b.text.Len()+len(p) > 64<<20; b.full {
		return 0, bytes.ErrTooLarge
	}
	return b.text.Write(p)
}
