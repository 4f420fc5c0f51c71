package e2e

import (
	"bufio"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// registry is a real docker-registry on loopback, with TLS and a login.
type registry struct {
	// dir is also a DOCKER_CONFIG that holds the login.
	dir, address, password string
	options                []remote.Option
}

func (r *registry) certificate() string { return r.dir + "/certs/ca.crt" }

func startRegistry(t *testing.T) *registry {
	t.Helper()
	if _, err := exec.LookPath("docker-registry"); err != nil {
		leaveOut(t, "the package docker-registry is not installed")
	}
	r := &registry{dir: t.TempDir(), password: rand.Text()}
	// The standard library's test certificate is for 127.0.0.1.
	borrowed := httptest.NewTLSServer(nil)
	borrowed.Close()
	r.options = []remote.Option{remote.WithTransport(borrowed.Client().Transport), remote.WithAuth(&authn.Basic{Username: "kiln", Password: r.password})}
	key, keyErr := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	hash, hashErr := bcrypt.GenerateFromPassword([]byte(r.password), bcrypt.MinCost)
	if keyErr != nil || hashErr != nil {
		t.Fatal(keyErr, hashErr)
	}
	r.write(t, "certs/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw})))
	r.write(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	r.write(t, "htpasswd", "kiln:"+string(hash))
	r.write(t, "registry.yml", `{version: 0.1, log: {accesslog: {disabled: true}}, storage: {filesystem: {rootdirectory: data}},
auth: {htpasswd: {realm: kiln, path: htpasswd}}, http: {addr: "127.0.0.1:0", tls: {certificate: certs/ca.crt, key: key.pem}}}`)
	r.serve(t)
	r.write(t, "config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.address, base64.StdEncoding.EncodeToString([]byte("kiln:"+r.password))))
	return r
}

func (r *registry) write(t *testing.T, name, text string) {
	t.Helper()
	if err := (file{content: text}).create(filepath.Join(r.dir, name)); err != nil {
		t.Fatal(err)
	}
}

func (r *registry) serve(t *testing.T) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "docker-registry", "serve", "registry.yml")
	cmd.Dir, cmd.Env = r.dir, []string{} // It takes any variable that begins with REGISTRY for a setting.
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	listening, lines := regexp.MustCompile(`listening on ([\d.:]+)`), bufio.NewScanner(log)
	for last := ""; r.address == ""; last = lines.Text() {
		if !lines.Scan() {
			t.Fatalf("the registry has ended: %s", last)
		} else if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			r.address = match[1]
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
}

// importRoot has skopeo push a tar archive as an image of one zstd layer.
func (r *registry) importRoot(t *testing.T, archive, image string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "skopeo", "copy", "--insecure-policy", "--dest-authfile", r.dir+"/config.json", "--dest-cert-dir", r.dir+"/certs",
		"--dest-compress-format", "zstd", "--dest-compress-level", "1", "tarball:"+archive, "docker://"+r.address+"/"+image)
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+r.dir)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("skopeo: %v\n%s", err, said)
	}
}
