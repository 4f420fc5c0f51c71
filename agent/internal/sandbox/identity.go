package sandbox

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/kiln/kiln/internal/rootfs"
)

// The fixed id is one that a site's directory service is unlikely to have another name for.
const fixedName, fixedID = "kiln", "54321"

var identityOptions = []string{"--unshare-user", "--uid", fixedID, "--gid", fixedID, "--hostname", fixedName}

// CanFixIdentity reports whether Process.FixedIdentity has its effect.
func (s *Sandbox) CanFixIdentity() bool { return s.identity != nil }

// prepareIdentity tests whether the identity can be fixed, since a setuid bwrap may work without a user namespace.
func (s *Sandbox) prepareIdentity(ctx context.Context) {
	if !s.Enabled() || s.IdentityDir == "" {
		return
	}
	s.account, _ = writeAccount(s.IdentityDir+"/own", rootfs.FS{}) // Most jobs can do without.
	var err error
	if s.identity, err = writeIdentity(s.IdentityDir, rootfs.FS{}); err != nil || s.try(ctx, Process{FixedIdentity: true}) != nil {
		s.identity = nil
	}
}

// accountFiles returns the files that name a process's user and host.
func (s *Sandbox) accountFiles(p Process) []Bind {
	account, identity := s.account, s.identity
	if p.Image != nil {
		account, identity = p.Image.account, p.Image.identity
	}
	if p.FixedIdentity {
		return slices.Concat(account, identity)
	}
	return account
}

func writeIdentity(dir string, system rootfs.FS) ([]Bind, error) {
	hosts, _ := os.ReadFile("/etc/hosts") // A job with the network may need them.
	return writeEtcFiles(dir, system, map[string]string{
		"passwd":   "root:x:0:0::/root:/bin/sh\n" + passwdLine(fixedName, fixedID, fixedID),
		"group":    "root:x:0:\n" + fixedName + ":x:" + fixedID + ":\n",
		"hostname": fixedName + "\n",
		"hosts":    "127.0.1.1 " + fixedName + "\n" + string(hosts),
	})
}

func passwdLine(name, uid, gid string) string {
	return name + ":x:" + uid + ":" + gid + "::/kiln/home:/bin/sh\n"
}

// writeAccount adds the agent's user and group to a system's files, where those lack them. The user may have no account,
// or one in a directory service, whose socket jobs cannot reach.
func writeAccount(dir string, system rootfs.FS) ([]Bind, error) {
	uid, gid := strconv.Itoa(os.Getuid()), strconv.Itoa(os.Getgid())
	files := map[string]string{}
	add := func(name, id, line string) {
		const largest = 64 << 20
		text := system.Text("/etc/"+name, largest)
		if !regexp.MustCompile(`(?m)^[^:\n]*:[^:\n]*:` + id + ":").MatchString(text) {
			files[name] = line + text
		}
	}
	add("passwd", uid, passwdLine(fixedName, uid, gid))
	add("group", gid, fixedName+":x:"+gid+":\n")
	return writeEtcFiles(dir, system, files)
}

// writeEtcFiles returns files to mount over those of a system.
func writeEtcFiles(dir string, system rootfs.FS, texts map[string]string) (binds []Bind, _ error) {
	for name, text := range texts {
		bind := Bind{From: filepath.Join(dir, name), To: "/etc/" + name}
		if err := cmp.Or(os.MkdirAll(dir, 0o777), os.WriteFile(bind.From, []byte(text), 0o644)); err != nil {
			return nil, err
		} else if system.Exists(bind.To) {
			binds = append(binds, bind)
		}
	}
	return binds, nil
}
