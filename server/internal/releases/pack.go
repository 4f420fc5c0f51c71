package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/relocate"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const sumsFile = "SHA256SUMS"

// packing collects a release's files in a scratch directory.
type packing struct {
	*driver
	scratch string
	date    time.Time
	files   []*kilnv1.ReleaseFile
	// relocations are by the names of files.
	relocations map[string][]string
	// published has the names of each job's files under publish.
	published map[string][]string
}

// pack stores the release's files as blobs, and names them in the record. Saving the record publishes them.
func (d *driver) pack(ctx context.Context, o *outcome) error {
	date, err := commitDate(o.source)
	p := &packing{driver: d, scratch: filepath.Join(d.DataDir, scratchDir, fmt.Sprint(o.main.GetId())), date: date,
		relocations: map[string][]string{}, published: map[string][]string{}}
	defer func() { _ = disk.RemoveAll(p.scratch) }() // The next start removes what is left.
	if err = cmp.Or(err, os.MkdirAll(p.scratch+"/files", 0o700)); err == nil {
		err = p.addSource(ctx, o.tarball)
	}
	for _, job := range passedJobs(o.main) {
		if err == nil && p.tarballOf(job) != "" {
			err = p.addInstalled(ctx, job)
		}
	}
	if err == nil {
		err = p.addPublished(passedJobs(o.main))
	}
	if err == nil {
		err = p.seal(ctx, o)
	}
	if err != nil {
		return err
	}
	return p.store(ctx)
}

func (p *packing) add(file *kilnv1.ReleaseFile, write func(io.Writer) error) error {
	if slices.ContainsFunc(p.files, func(f *kilnv1.ReleaseFile) bool { return strings.EqualFold(f.GetName(), file.GetName()) }) {
		return failed("two of its files would be named %s; rename one of them, or the release", file.GetName())
	} else if err := p.Content.CheckRoom(); err != nil {
		return err
	}
	out, err := os.Create(filepath.Join(p.scratch, "files", file.GetName()))
	if err != nil {
		return err
	}
	defer out.Close()
	if err := write(out); err != nil {
		return fmt.Errorf("packing %s: %w", file.GetName(), err)
	}
	_, seekErr := out.Seek(0, io.SeekStart)
	digest, size, err := blob.Hash(io.Discard, out)
	file.Sha256, file.Size, p.files = digest[:], size, append(p.files, file)
	return errors.Join(seekErr, err)
}

func (p *packing) addBytes(name string, content []byte) error {
	return p.add(&kilnv1.ReleaseFile{Name: name}, func(w io.Writer) error { _, err := w.Write(content); return err })
}

func (p *packing) addSource(ctx context.Context, source sourceTarball) error {
	return p.add(&kilnv1.ReleaseFile{Name: portableName(source.name)}, func(w io.Writer) error {
		if !source.made.IsZero() {
			return blob.Copy(w, p.Content.Blobs, source.made)
		}
		return writeTarball(ctx, w, p.Content.Blobs, source.tree, p.release.GetName(), p.date)
	})
}

var (
	comparisons = strings.NewReplacer(">=", "ge", "<=", "le", "!=", "ne", ">", "gt", "<", "lt", "*", "any")
	unportable  = regexp.MustCompile(`[^\pL\pN._+=@~-]+`)
)

// portableName turns a name such as that of the job "cuda->=13" into one that browsers, shells and Windows leave alone.
func portableName(name string) string {
	return unportable.ReplaceAllString(comparisons.Replace(name), "_")
}

// tarballOf returns "" for a job that has installed nothing.
func (p *packing) tarballOf(job *kilnv1.Job) string {
	if job.LastAttempt().GetResult().GetInstalledTree() == nil {
		return ""
	}
	return portableName(p.release.GetName()+"-"+job.GetName()) + tarballExtension
}

func (p *packing) addInstalled(ctx context.Context, job *kilnv1.Job) error {
	dir, top := p.scratch+"/tree", strings.TrimSuffix(p.tarballOf(job), tarballExtension)
	return p.add(&kilnv1.ReleaseFile{Name: top + tarballExtension, Job: job.GetName(), Target: job.GetTarget()}, func(w io.Writer) error {
		if err := disk.RemoveAll(dir); err != nil {
			return err
		}
		changes, err := relocate.UnpackPortable(p.trees, job, dir)
		if err != nil {
			return err
		}
		p.relocations[top+tarballExtension] = changes
		snapshot, err := scan(ctx, dir)
		if err != nil {
			return err
		}
		return writeTarball(ctx, w, snapshot, snapshot.Root, top, p.date)
	})
}

// seal adds SHA256SUMS, and then the signed envelope, which also covers SHA256SUMS.
func (p *packing) seal(ctx context.Context, o *outcome) error {
	var sums []byte
	for _, file := range p.files {
		sums = fmt.Appendf(sums, "%x  %s\n", file.GetSha256(), file.GetName())
	}
	key, err := p.key()
	if err = cmp.Or(err, p.addBytes(sumsFile, sums)); err != nil {
		return err
	}
	provenance, err := p.provenance(o)
	if err != nil {
		return err
	}
	envelope, err := attest.Sign(ctx, key, provenance)
	if err != nil {
		return err
	}
	p.release.KeyId, p.release.PublicKey = key.PublicKey().Fingerprint(), string(key.PublicKey().PEM())
	return p.addBytes(p.release.GetName()+attest.Extension, envelope)
}

// store stores all the files at once, so that no blob's lease expires before the record names it.
func (p *packing) store(ctx context.Context) error {
	snapshot, err := scan(ctx, p.scratch+"/files")
	if err != nil {
		return err
	}
	p.release.Files, p.release.FileTree = p.files, snapshot.Root[:]
	return p.Content.Blobs.Put(snapshot, snapshot.Blobs())
}

func scan(ctx context.Context, dir string) (*tree.Snapshot, error) {
	members, err := tree.List(dir)
	if err != nil {
		return nil, err
	}
	return tree.Scan(ctx, members, tree.DefaultLimit, nil)
}
