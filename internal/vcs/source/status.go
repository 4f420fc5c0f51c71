package source

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/gitindex"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// statusFields has the number of fields in each kind of record of `git status --porcelain=v2`:
//
//	# NAME VALUE
//	1 XY SUBMODULE HEAD-MODE INDEX-MODE FILE-MODE HEAD-OBJECT INDEX-OBJECT PATH
//	u XY SUBMODULE MODE-1 MODE-2 MODE-3 FILE-MODE OBJECT-1 OBJECT-2 OBJECT-3 PATH
var statusFields = map[byte]int{'#': 3, '1': 9, 'u': 11}

// parseStatus reads git's status of the directory that is path in the tree, and subdir in its repository.
func parseStatus(status, path, subdir string) head {
	h := head{repository: &kilnv1.Repository{Path: []byte(path)}, staged: map[string][]gitindex.Entry{}}
	if subdir != "." {
		h.repository.Subdirectory = []byte(subdir)
	}
	for record := range records(status) {
		fields := strings.SplitN(record, " ", statusFields[record[0]])
		switch {
		case len(fields) < 3:
		case fields[0] != "#":
			h.addChange(fields)
		case fields[1] == "branch.oid" && fields[2] != "(initial)":
			h.repository.Commit = fields[2]
		case fields[1] == "branch.head" && fields[2] != "(detached)":
			h.repository.Branch = []byte(fields[2])
		}
	}
	if len(h.staged) > 0 {
		digest := blob.Sum(fmt.Appendf(nil, "%#v", h.staged)) // fmt sorts the keys.
		h.repository.Staged = digest[:]
	}
	return h
}

func (h *head) addChange(fields []string) {
	name := fields[len(fields)-1]
	h.repository.Dirty = true
	if inProject, found := h.inProject(name); found {
		h.modified = append(h.modified, h.inTree(inProject))
	}
	switch change := fields[1]; {
	case fields[0] == "u":
		for side := range uint16(3) {
			h.stage(gitindex.Entry{Path: name, Mode: parseMode(fields[3+side]), Object: fields[7+side], Stage: side + 1})
		}
	case change == ".A":
		emptyBlob := fmt.Sprintf("%x", gitindex.HashOf(fields[7]).Sum([]byte("blob 0\x00")))
		h.stage(gitindex.Entry{Path: name, Mode: parseMode(fields[5]), Object: emptyBlob, IntentToAdd: true})
	case change[0] != '.':
		h.stage(gitindex.Entry{Path: name, Mode: parseMode(fields[4]), Object: fields[7]})
	}
}

// stage records a staged change. An entry with no mode means that the file was removed from the index.
func (h *head) stage(entry gitindex.Entry) {
	entries := h.staged[entry.Path]
	if entry.Mode != 0 {
		entries = append(entries, entry)
	}
	h.staged[entry.Path] = entries
}

// inProject turns a path from the repository's top into one from the directory that is sent.
func (h *head) inProject(name string) (string, bool) {
	if subdir := string(h.repository.GetSubdirectory()); subdir != "" {
		return strings.CutPrefix(name, subdir+"/")
	}
	return name, true
}

// inTree turns a path that inProject has returned into one from the top of the tree.
func (h *head) inTree(name string) string { return tree.Join(string(h.repository.GetPath()), name) }

func parseMode(octal string) uint32 {
	mode, _ := strconv.ParseUint(octal, 8, 32) // git has printed it.
	return uint32(mode)
}
