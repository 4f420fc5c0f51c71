package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/kiln/kiln/internal/disk"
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
	s.account = writeAccount(s.IdentityDir + "/own")
	s.identity = writeIdentity(s.IdentityDir)
	if s.try(ctx, Process{FixedIdentity: true}) != nil {
		s.identity = nil
	}
}

func writeIdentity(dir string) []Bind {
	hosts, _ := os.ReadFile("/etc/hosts") // A job with the network may need them.
	return writeEtcFiles(dir, map[string]string{
		"passwd":   "root:x:0:0::/root:/bin/sh\n" + passwdLine(fixedName, fixedID, fixedID),
		"group":    "root:x:0:\n" + fixedName + ":x:" + fixedID + ":\n",
		"hostname": fixedName + "\n",
		"hosts":    "127.0.1.1 " + fixedName + "\n" + string(hosts),
	})
}

func passwdLine(name, uid, gid string) string {
	return name + ":x:" + uid + ":" + gid + "::/kiln/home:/bin/sh\n"
}

// writeAccount adds the agent's user and group to the host's files, where those lack them. The user may have no account,
// or one in a directory service, whose socket jobs cannot reach.
func writeAccount(dir string) []Bind {
	uid, gid := strconv.Itoa(os.Getuid()), strconv.Itoa(os.Getgid())
	files := map[string]string{}
	add := func(name, id, line string) {
		text, _ := os.ReadFile("/etc/" + name)
		if !regexp.MustCompile(`(?m)^[^:\n]*:[^:\n]*:` + id + ":").Match(text) {
			files[name] = line + string(text)
		}
	}
	add("passwd", uid, passwdLine(fixedName, uid, gid))
	add("group", gid, fixedName+":x:"+gid+":\n")
	return writeEtcFiles(dir, files)
}

// writeEtcFiles returns files to mount over the host's, or nil if it cannot write them.
func writeEtcFiles(dir string, texts map[string]string) (binds []Bind) {
	for name, text := range texts {
		bind := Bind{From: filepath.Join(dir, name), To: "/etc/" + name}
		if os.MkdirAll(dir, 0o777) != nil || os.WriteFile(bind.From, []byte(text), 0o644) != nil {
			return nil
		} else if disk.Exists(bind.To) {
			binds = append(binds, bind)
		}
	}
	return binds
}
