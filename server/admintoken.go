package server

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

const adminTokenName, adminTokenFile = "admin", "admin.token"

// AdminTokenPath returns where a coordinator writes its first token.
func AdminTokenPath(dataDir string) string { return filepath.Join(dataDir, adminTokenFile) }

// ensureAdminToken writes admin.token at the first start, and keeps its address current.
// Whoever can delete the file can read the database too, so doing that is the way back in:
// the next start replaces the token.
func (s *Server) ensureAdminToken(tokens *auth.Tokens) error {
	path := AdminTokenPath(s.config.DataDir)
	saved, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return s.replaceAdminToken(tokens, path)
	} else if err != nil {
		return err
	}
	if current, err := tokens.Readdress(string(saved)); err == nil && current+"\n" != string(saved) {
		return disk.Publish(path, []byte(current+"\n"), 0o600)
	}
	return nil
}

func (s *Server) replaceAdminToken(tokens *auth.Tokens, path string) error {
	if slices.ContainsFunc(tokens.List(), func(t *kilnv1.Token) bool { return t.GetName() == adminTokenName }) {
		if err := tokens.Revoke(adminTokenName); err != nil {
			return err
		}
	}
	_, text, err := tokens.Create(&kilnv1.CreateTokenRequest{
		Name: adminTokenName, User: cmp.Or(s.config.AdminUser, adminTokenName), Role: kilnv1.Role_ROLE_ADMIN,
	})
	if err != nil {
		return err
	}
	return disk.Publish(path, []byte(text+"\n"), 0o600)
}
