// Package gitstub writes a .git with no history and no files, in which `git rev-parse`,
// `git log -1` and `git describe` answer as they did in the checkout that it stands for.
//
// HEAD is the real commit. Replacement objects give it an empty tree, and a line of made-up
// parents that is as long as `git describe` counted, with the tags at its end.
// Other questions get wrong answers from it, so package gitdir watches what is asked.
package gitstub

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// maxDistance bounds the made-up history. The Linux kernel has about a million commits.
const maxDistance = 200_000

const maxTags = 16

var (
	objectID    = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	treeLine    = regexp.MustCompile(`\Atree ([0-9a-f]{40}|[0-9a-f]{64})\n(?:parent \w+\n)*`)
	unsafeInRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|^/|//|/$`)
)

// Check refuses descriptions that no git would have given.
func Check(repositories []*kilnv1.Repository) error {
	const maxRepositories = 10_000
	if len(repositories) > maxRepositories {
		return fmt.Errorf("it is past the limit of %d repositories", maxRepositories)
	}
	for _, r := range repositories {
		if path := string(r.GetPath()); path != "" && !filepath.IsLocal(path) {
			return fmt.Errorf("the repository %q is outside the tree", path)
		}
		if r.GetCommit() != "" && (!objectID.MatchString(r.GetCommit()) || !treeLine.Match(r.GetCommitObject())) {
			return fmt.Errorf("the repository %q has a malformed commit", r.GetPath())
		}
		if unsafeInRef.Match(r.GetBranch()) || len(r.GetTags()) > maxTags {
			return fmt.Errorf("the repository %q has a malformed branch, or too many tags", r.GetPath())
		}
		for _, tag := range r.GetTags() {
			if len(tag.GetName()) == 0 || unsafeInRef.Match(tag.GetName()) || tag.GetDistance() < 0 || tag.GetDistance() > maxDistance {
				return fmt.Errorf("the tag %q is malformed, or more than %d commits back", tag.GetName(), maxDistance)
			}
		}
	}
	return nil
}

// Write fills the directory gitDir, but for its index, for a repository that has passed Check.
func Write(gitDir string, r *kilnv1.Repository) error {
	s := begin(gitDir, r, "")
	if r.GetCommit() != "" {
		s.head(r)
	}
	return s.err
}

// WriteFrame writes only HEAD, its branch and the configuration, to which it appends moreConfig. The caller adds the real
// history.
func WriteFrame(gitDir string, r *kilnv1.Repository, moreConfig string) error {
	s := begin(gitDir, r, moreConfig)
	// What is dirty may lie outside the project's directory, where the agent has nothing to show it.
	if len(r.GetSubdirectory()) > 0 && r.GetDirty() && r.GetCommit() != "" {
		s.replaceTree(string(treeLine.FindSubmatch(r.GetCommitObject())[1]), true)
	}
	return s.err
}

func begin(gitDir string, r *kilnv1.Repository, moreConfig string) *stub {
	s := &stub{dir: gitDir, sha256: len(r.GetCommit()) == 64}
	s.err = errors.Join(os.MkdirAll(gitDir+"/refs", 0o777), os.MkdirAll(gitDir+"/objects", 0o777))
	s.file("config", s.config(r.GetAbbrev())+moreConfig)
	if branch := string(r.GetBranch()); branch != "" || r.GetCommit() == "" {
		s.file("HEAD", "ref: refs/heads/"+cmp.Or(branch, "main")+"\n")
	} else {
		s.file("HEAD", r.GetCommit()+"\n")
	}
	if branch := string(r.GetBranch()); branch != "" && r.GetCommit() != "" {
		s.file("refs/heads/"+branch, r.GetCommit()+"\n")
	}
	return s
}

func (s *stub) config(abbrev int32) string {
	// A copy of a workspace has other inodes and change times, and is no less clean for it.
	config := "[core]\n\tbare = false\n\tcheckStat = minimal\n\ttrustCtime = false\n"
	if abbrev >= 4 {
		config += fmt.Sprintf("\tabbrev = %d\n", abbrev)
	}
	if s.sha256 {
		config += "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	return config
}

func (s *stub) head(r *kilnv1.Repository) {
	commit := r.GetCommitObject()
	s.object("commit", commit)
	s.file("info/exclude", "*\n") // Else git would call every file untracked.
	header := treeLine.FindSubmatch(commit)
	tree := string(header[1])
	s.replaceTree(tree, r.GetDirty())

	line := s.history(r)
	var parent string
	if len(line) > 1 {
		parent = "parent " + line[1] + "\n"
	}
	s.replace(r.GetCommit(), s.object("commit", append([]byte("tree "+tree+"\n"+parent), commit[len(header[0]):]...)))
	s.file("shallow", line[len(line)-1]+"\n")
	for i, tag := range r.GetTags() {
		s.tag(tag, line[tag.GetDistance()], maxTags-i) // Of two on one commit, git takes the newer.
	}
}

// replaceTree makes HEAD's tree equal to the empty index, or for a dirty checkout not equal.
func (s *stub) replaceTree(tree string, dirty bool) {
	var entries []byte
	if dirty {
		empty, _ := hex.DecodeString(s.object("blob", nil))
		entries = append([]byte("100644 uncommitted-changes\x00"), empty...)
	}
	s.replace(tree, s.object("tree", entries))
}

// history returns HEAD and its made-up ancestors, by their distance from it.
func (s *stub) history(r *kilnv1.Repository) []string {
	var length int32
	for _, tag := range r.GetTags() {
		length = max(length, tag.GetDistance())
	}
	line, emptyTree, parent := make([]string, length+1), s.object("tree", nil), ""
	for distance := length; distance > 0; distance-- {
		line[distance] = s.object("commit", fmt.Appendf(nil, "tree %s\n%sauthor %s\ncommitter %[3]s\n\nHistory was not sent\n", emptyTree, parent, signature))
		parent = "parent " + line[distance] + "\n"
	}
	line[0] = r.GetCommit()
	return line
}

const signature = "kiln <> 0 +0000"

func (s *stub) tag(tag *kilnv1.GitTag, commit string, date int) {
	target := commit
	if tag.GetAnnotated() {
		target = s.object("tag", fmt.Appendf(nil, "object %s\ntype commit\ntag %s\ntagger kiln <> %d +0000\n\n", commit, tag.GetName(), date))
	}
	s.file("refs/tags/"+string(tag.GetName()), target+"\n")
}
