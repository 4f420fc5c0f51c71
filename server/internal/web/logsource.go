package web

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/logview"
)

type logKey struct {
	build   uint64
	job     string
	attempt uint32
}

func (p logPage) key() logKey { return logKey{p.Build.GetId(), p.Job.GetName(), p.Attempt.GetNumber()} }

// logIndexes caches the indexes of recently viewed logs. The index of a million lines takes 8 KB.
type logIndexes struct {
	mu     sync.Mutex
	recent []keyedIndex
}

type keyedIndex struct {
	key   logKey
	index *logview.Index
}

func (l *logIndexes) of(key logKey) *logview.Index {
	const most = 64
	l.mu.Lock()
	defer l.mu.Unlock()
	found := keyedIndex{key, &logview.Index{}}
	if i := slices.IndexFunc(l.recent, func(k keyedIndex) bool { return k.key == key }); i >= 0 {
		found = l.recent[i]
		l.recent = slices.Delete(l.recent, i, i+1)
	}
	l.recent = slices.Insert(l.recent[:min(len(l.recent), most-1)], 0, found)
	return found.index
}

func logSource(v *visit, key logKey) logview.Source {
	return func(offset int64) (func() (int64, []byte, error), func()) {
		ctx, stop := context.WithCancel(v.ctx)
		stream, err := v.api.ReadLog(ctx, &kilnv1.ReadLogRequest{Id: key.build, Job: key.job, Attempt: key.attempt, Offset: offset})
		return func() (int64, []byte, error) {
			if err != nil {
				return 0, nil, err
			}
			piece, err := stream.Recv()
			return piece.GetOffset(), piece.GetData(), err
		}, stop
	}
}

// download sends what next returns, up to io.EOF.
func (v *visit) download(header http.Header, next func() ([]byte, error)) error {
	data, err := next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	maps.Copy(v.w.Header(), header)
	for ; err == nil; data, err = next() {
		_, _ = v.w.Write(data) // If the browser has gone, next fails too.
	}
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler) // A part must not pass for the whole.
	}
	return nil
}
