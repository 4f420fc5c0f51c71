//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// registry is a real docker-registry on loopback, with no TLS and no login.
type registry struct {
	*daemon
	address string
}

var listeningAt = regexp.MustCompile(`listening on ([\d.:]+)`)

func (l *lab) startRegistry(ctx context.Context) (*registry, error) {
	config := filepath.Join(l.dir, "registry.yml")
	text := fmt.Sprintf(`{version: 0.1, storage: {filesystem: {rootdirectory: %q}}, http: {addr: "127.0.0.1:0"}}`, filepath.Join(l.dir, "registry"))
	if err := os.WriteFile(config, []byte(text), 0o666); err != nil {
		return nil, err
	}
	started, err := shell{}.start(ctx, filepath.Join(l.dir, "registry.log"), "docker-registry", "serve", config)
	if err != nil {
		return nil, err
	} else if err := started.await("listening on"); err != nil {
		started.stop()
		return nil, err
	}
	said, _ := os.ReadFile(started.log) // It was read just now.
	return &registry{started, string(listeningAt.FindSubmatch(said)[1])}, nil
}

// push makes an image with a gzip layer for each tar archive, and returns its reference.
func (r *registry) push(ctx context.Context, name string, archives ...string) (string, error) {
	source, reference := "tarball", r.address+"/"+name
	for _, archive := range archives {
		source += ":" + archive
	}
	_, err := shell{}.run(ctx, "skopeo", "copy", "--insecure-policy", "--dest-tls-verify=false", "--dest-compress-format", "gzip", source, "docker://"+reference)
	return reference, err
}

// sentBytes returns the size of all the blobs that the registry has sent.
func (r *registry) sentBytes() (sum byteCount, _ error) {
	said, err := os.ReadFile(r.log)
	for _, match := range blobRequest.FindAllSubmatch(said, -1) {
		var size byteCount
		_, _ = fmt.Fscan(bytes.NewReader(match[1]), &size) // The pattern has matched a number.
		sum += size
	}
	return sum, err
}

var blobRequest = regexp.MustCompile(`"GET /v2/\S+/blobs/\S+ HTTP/[\d.]+" 200 (\d+)`)
