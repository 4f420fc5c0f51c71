package attest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
)

const largestEnvelope = 64 << 20

// Verdict is what Verify found.
type Verdict struct {
	// Provenance is nil unless the envelope's signature is valid.
	Provenance *Provenance
	// Checks has the envelope first.
	Checks []Check
	// Unsigned names the files in the directory that the envelope does not list.
	Unsigned []string
}

// Check is the verdict on one file. Problem is empty for a good one.
type Check struct{ File, Problem string }

// Passed reports whether all that was checked is as it was signed.
func (v Verdict) Passed() bool {
	return !slices.ContainsFunc(v.Checks, func(c Check) bool { return c.Problem != "" })
}

// Verify checks the release in dir. If file names are given in only, it checks just those. An error means that there is no
// verdict.
func Verify(ctx context.Context, key PublicKey, dir string, only ...string) (v Verdict, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return v, err
	}
	var envelopes, others []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), Extension) {
			envelopes = append(envelopes, entry.Name())
		} else {
			others = append(others, entry.Name())
		}
	}
	if len(envelopes) == 0 {
		return Verdict{Checks: []Check{{"*" + Extension, "it is missing, and without it nothing is signed"}}}, nil
	} else if len(envelopes) > 1 {
		return Verdict{Checks: []Check{{envelopes[1], "it lies beside " + envelopes[0] + "; give each release a directory of its own"}}}, nil
	}
	if v.Provenance, err = openFile(ctx, key, dir, envelopes[0]); err != nil {
		return Verdict{Checks: []Check{{envelopes[0], problemOf(err)}}}, nil
	}
	v.Checks = []Check{{File: envelopes[0]}}
	if len(only) == 0 {
		for _, file := range v.Provenance.Files {
			only = append(only, file.Name)
		}
		v.Unsigned = slices.DeleteFunc(others, func(name string) bool { return slices.Contains(only, name) })
	}
	for _, name := range only {
		if name != envelopes[0] && ctx.Err() == nil {
			v.Checks = append(v.Checks, Check{name, problemOf(v.Provenance.checkFile(dir, name))})
		}
	}
	return v, context.Cause(ctx)
}

func openFile(ctx context.Context, key PublicKey, dir, name string) (*Provenance, error) {
	file, err := openRegular(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largestEnvelope))
	if err != nil {
		return nil, err
	}
	p, err := Open(ctx, key, text)
	if err == nil && name != p.Release+Extension {
		return nil, fmt.Errorf("it is the envelope of another release, %s", p.Release)
	}
	return p, err
}

func (p *Provenance) checkFile(dir, name string) error {
	i := slices.IndexFunc(p.Files, func(f File) bool { return f.Name == name })
	if i < 0 {
		return fmt.Errorf("it is no file of %s", p.Release)
	}
	file, err := openRegular(dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	digest, _, err := blob.Hash(io.Discard, file)
	if err == nil && digest.String() != p.Files[i].SHA256 {
		return fmt.Errorf("it has changed: its SHA-256 is %.12s, and %.12s was signed", digest, p.Files[i].SHA256)
	}
	return err
}

// openRegular opens a file only if it is regular, since opening a pipe would block.
func openRegular(dir, name string) (*os.File, error) {
	path := filepath.Join(dir, filepath.Base(name))
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not an ordinary file")
	}
	return os.Open(path)
}

func problemOf(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "it is missing"
	} else if err != nil {
		return err.Error()
	}
	return ""
}
