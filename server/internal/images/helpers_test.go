package images

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/image"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func isRefusal(err error, kind refusal.Kind, words string) bool {
	r, ok := errors.AsType[*refusal.Error](err)
	return ok && r.Kind == kind && strings.Contains(err.Error(), words)
}

// Since the coordinator never looks into a layer, the layers of these tests are short texts.

func digestOf(text string) blob.Digest { return blob.Sum([]byte(text)) }

func configOf(arch string) string {
	return fmt.Sprintf(`{"os": "linux", "architecture": %q, "config": {"Env": ["TOKEN=secret"]}}`, arch)
}

// site is a coordinator's images, and their directory.
type site struct {
	*Images
	t   *testing.T
	dir string
}

// newSite returns a site that is allowed to use the given registries, and has no logins.
func newSite(t *testing.T, allowed ...*testRegistry) *site {
	t.Helper()
	var hosts []string
	for _, r := range allowed {
		hosts = append(hosts, r.host)
	}
	registries, transport := must(NewRegistries(hosts)), &http.Transport{}
	registries.keychain, registries.base = authn.NewMultiKeychain(), transport
	dir := t.TempDir()
	records, blobs := must(store.Open(dir)), must(blob.OpenStore(dir+"/blobs", blob.Cache))
	s := &site{must(Open(t.Context(), Config{Store: records, Registries: registries, MaxBytes: 1 << 20, Log: zap.NewNop(),
		Content: content.New(blobs, dir, &kilnv1.Limits{TreeFiles: 1000, TreeBytes: 1 << 20, TreeDepth: 10}, 0, zap.NewNop())})), t, dir}
	t.Cleanup(func() {
		s.Close()
		transport.CloseIdleConnections()
		if left := must(os.ReadDir(dir + "/blobs/incoming")); len(left)+len(s.pulls) > 0 {
			t.Errorf("the files %v and the pulls %v are left", left, s.pulls)
		} else if stored := must(records.Images()); len(stored) != len(s.byID) {
			t.Errorf("%d images are stored, and %d are in memory", len(stored), len(s.byID))
		}
		must(0, records.Close())
	})
	return s
}

func (s *site) restart() {
	s.Close()
	s.Images = must(Open(s.t.Context(), s.Config))
}

// get does what a build does to get its image.
func (s *site) get(reference, arch string) (*kilnv1.Image, error) {
	name, err := s.Resolve(s.t.Context(), reference)
	if err != nil {
		return nil, err
	}
	p := s.Pull(name, arch)
	if err := Await(s.t.Context(), []*Pull{p}, false); err != nil {
		return nil, err
	}
	return p.Image(), nil
}

func (s *site) upload(text string) *kilnv1.Layer {
	digest := digestOf(text)
	must(0, s.Content.AddBlob(digest, int64(len(text)), strings.NewReader(text)))
	return &kilnv1.Layer{Digest: digest[:], Size: int64(len(text))}
}

func (s *site) has(text string) bool {
	_, has := s.Content.Blobs.Size(digestOf(text))
	return has
}

func (s *site) addTreeAsFile(reference string, dir tree.Dir) (map[string]*kilnv1.Image, error) {
	id := must(s.Content.AddDir(dir))
	return s.AddFile(&kilnv1.ImageFile{Path: reference, Ids: [][]byte{id[:]}})
}

// addFile adds an image as a client would.
func (s *site) addFile(reference string, texts ...string) *kilnv1.Image {
	var layers []*kilnv1.Layer
	for _, text := range texts {
		layers = append(layers, s.upload(text))
	}
	return must(s.addTreeAsFile(reference, image.Dir(s.upload(configOf("amd64")), layers)))["x86_64"]
}

// source stores a source tree.
func (s *site) source(files map[string]string) blob.Digest {
	dir := s.t.TempDir()
	for name, text := range files {
		must(0, errors.Join(os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755), os.WriteFile(dir+"/"+name, []byte(text), 0o644)))
	}
	snapshot := must(tree.Scan(s.t.Context(), must(tree.List(dir)), tree.DefaultLimit, nil))
	must(0, s.Content.AddSnapshot(snapshot))
	return snapshot.Root
}

// layersOf returns what an agent gets for each layer of an image.
func (s *site) layersOf(base, record *kilnv1.Image) (texts []string) {
	for i := range record.GetLayers() {
		var text strings.Builder
		must(0, s.SendLayer(&text, &kilnv1.JobImage{Id: base.GetId()}, &kilnv1.FetchLayerRequest{Image: record.GetId(), Layer: uint32(i)}))
		texts = append(texts, text.String())
	}
	return texts
}

func (s *site) titles() (titles []string) {
	for _, record := range s.List() {
		titles = append(titles, record.Title())
	}
	slices.Sort(titles)
	return titles
}

// An interceptor may answer a request in the place of the registry.
type interceptor func(w http.ResponseWriter, r *http.Request) (answered bool)

// testRegistry is a registry in memory, on the loopback interface.
type testRegistry struct {
	host    string
	handler http.Handler

	mu          sync.Mutex
	interceptor interceptor
	// requests has the method and the last part of the path, like "GET sha256:…".
	requests    []string
	connections int
}

func newRegistry(t *testing.T) *testRegistry {
	t.Helper()
	r := &testRegistry{handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewUnstartedServer(r)
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.connections++
		return ctx
	}
	server.Start()
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

func (r *testRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, request.Method+" "+path.Base(request.URL.Path))
	intercept := r.interceptor
	r.mu.Unlock()
	if intercept == nil || !intercept(w, request) {
		r.handler.ServeHTTP(w, request)
	}
}

func (r *testRegistry) intercept(with interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interceptor = with
}

func isFor(r *http.Request, text string) bool {
	return strings.HasSuffix(r.URL.Path, digestOf(text).String())
}

// downloads returns how often a blob has been asked for.
func (r *testRegistry) downloads(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(strings.Join(r.requests, "\n"), "GET sha256:"+digestOf(text).String())
}

func (r *testRegistry) contacts() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.connections + len(r.requests)
}

// put stores something without the network. In the URL, DIGEST stands for the digest of the data.
func (r *testRegistry) put(method, url string, kind types.MediaType, data []byte) v1.Descriptor {
	digest := v1.Hash{Algorithm: "sha256", Hex: blob.Sum(data).String()}
	request := httptest.NewRequestWithContext(context.Background(), method, "/v2/base/"+strings.ReplaceAll(url, "DIGEST", digest.String()), bytes.NewReader(data))
	request.Header.Set("Content-Type", string(kind))
	answer := httptest.NewRecorder()
	if r.handler.ServeHTTP(answer, request); answer.Code != http.StatusCreated {
		panic(answer.Body.String())
	}
	return v1.Descriptor{MediaType: kind, Digest: digest, Size: int64(len(data))}
}

func (r *testRegistry) putImage(tag, arch string, layers ...string) v1.Descriptor {
	const blobURL = "blobs/uploads/?digest=DIGEST"
	manifest := v1.Manifest{SchemaVersion: 2, Config: r.put(http.MethodPost, blobURL, types.OCIConfigJSON, []byte(configOf(arch)))}
	for _, text := range layers {
		manifest.Layers = append(manifest.Layers, r.put(http.MethodPost, blobURL, types.OCILayer, []byte(text)))
	}
	described := r.put(http.MethodPut, "manifests/"+tag, types.OCIManifestSchema1, must(json.Marshal(manifest)))
	described.Platform = &v1.Platform{OS: "linux", Architecture: arch}
	return described
}

// push stores an image for x86_64, and returns its reference.
func (r *testRegistry) push(tag string, layers ...string) string {
	r.putImage(tag, "amd64", layers...)
	return r.host + "/base:" + tag
}

func (r *testRegistry) pushIndex(tag string, images ...v1.Descriptor) string {
	r.put(http.MethodPut, "manifests/"+tag, types.OCIImageIndex, must(json.Marshal(v1.IndexManifest{SchemaVersion: 2, Manifests: images})))
	return r.host + "/base:" + tag
}
