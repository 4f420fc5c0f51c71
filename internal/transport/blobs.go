package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ChunkSize is the most bytes of a blob stream or a log that one message carries.
const ChunkSize = 256 << 10

const digestsPerCall = 50_000

// SendBlobs writes a blob stream in chunks.
func SendBlobs(send func(chunk []byte) error, from blob.Source, digests []blob.Digest) error {
	return sendBlobs(send, blob.Small, from, digests)
}

func sendBlobs(send func(chunk []byte) error, compression blob.Compression, from blob.Source, digests []blob.Digest) error {
	w := ChunkWriter(send)
	if err := compression.Send(w, from, digests); err != nil {
		return err
	}
	return w.Flush()
}

// ChunkWriter returns a writer that cuts bytes into messages. send may keep each chunk, as gRPC requires.
func ChunkWriter(send func(chunk []byte) error) *bufio.Writer {
	return bufio.NewWriterSize(ChunkSender(send), ChunkSize)
}

// ChunkSender is ChunkWriter with no buffer.
type ChunkSender func([]byte) error

func (send ChunkSender) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, ChunkSize) {
		if err := send(bytes.Clone(chunk)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Chunk is a message that carries bytes.
type Chunk interface{ GetData() []byte }

// ChunkReader reads the bytes of a stream's messages.
func ChunkReader[M Chunk](receive func() (M, error)) io.Reader {
	return &chunkReader[M]{receive: receive}
}

type chunkReader[M Chunk] struct {
	receive func() (M, error)
	rest    []byte
}

func (r *chunkReader[M]) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		message, err := r.receive()
		if err != nil {
			return 0, err
		}
		r.rest = message.GetData()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// FindMissing returns those of digests that the coordinator lacks.
func FindMissing(ctx context.Context, client kilnv1.BlobServiceClient, digests []blob.Digest) ([]blob.Digest, error) {
	var missing [][]byte
	for batch := range slices.Chunk(digests, digestsPerCall) {
		reply, err := client.FindMissingBlobs(ctx, &kilnv1.FindMissingBlobsRequest{Digests: blob.Fields(batch)})
		if err != nil {
			return nil, err
		}
		missing = append(missing, reply.GetMissing()...)
	}
	return blob.ParseAll(missing)
}

// Upload sends blobs to the coordinator, and returns when they are on its disk.
func Upload(ctx context.Context, client kilnv1.BlobServiceClient, from blob.Source, digests []blob.Digest) error {
	return upload(ctx, client, blob.Small, from, digests)
}

// UploadQuickly is like Upload, but compresses less. On a farm's own network, compressing takes longer than sending.
func UploadQuickly(ctx context.Context, client kilnv1.BlobServiceClient, from blob.Source, digests []blob.Digest) error {
	return upload(ctx, client, blob.Quick, from, digests)
}

func upload(ctx context.Context, client kilnv1.BlobServiceClient, compression blob.Compression, from blob.Source, digests []blob.Digest) error {
	if len(digests) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.UploadBlobs(ctx)
	if err != nil {
		return err
	}
	err = sendBlobs(func(chunk []byte) error { return stream.Send(&kilnv1.UploadBlobsRequest{Data: chunk}) }, compression, from, digests)
	if err == nil || errors.Is(err, io.EOF) { // EOF: the coordinator has ended the call, and the receive says why.
		_, err = stream.CloseAndRecv()
	}
	return err
}
