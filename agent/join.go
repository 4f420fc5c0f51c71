package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// membership is what an agent saves when it joins a farm.
type membership struct {
	Name       string `json:"name"`
	Credential string `json:"credential"`
	// Invitation is a hash of the token that it joined with.
	Invitation string `json:"invitation"`
	// Joined is false until the coordinator has answered. The secret is saved first, so that a lost answer does not use up the token.
	Joined bool `json:"joined"`
}

// member gets and keeps the node's own credential.
type member struct {
	membership
	config Config
	path   string
	retry  func(ctx context.Context, what string, try func() error) error
}

func loadMember(config Config, retry func(context.Context, string, func() error) error) (*member, error) {
	m := &member{config: config, path: filepath.Join(config.DataDir, "credential.json"), retry: retry}
	data, err := os.ReadFile(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	_ = json.Unmarshal(data, &m.membership) // A damaged one is as none.
	return m, err
}

// ensureJoined joins if the agent has no credential, or was given another token or name.
func (m *member) ensureJoined(ctx context.Context) error {
	switch renamed := m.config.Name != "" && m.config.Name != m.Name; {
	case m.config.Token != "":
		before := m.membership
		err := m.join(ctx, cmp.Or(m.config.Name, m.Name, shortHostname()))
		// In an admin's shell, KILN_TOKEN may hold the admin's own token, which cannot join.
		if status.Code(err) == codes.PermissionDenied && before.Joined && !renamed {
			m.config.Log.Warn("this token cannot join, so the agent keeps its credential", zap.Error(err))
			m.membership, m.config.Token = before, ""
			return nil
		}
		return err
	case !m.Joined:
		return misconfigured("this agent has not joined a farm; set KILN_TOKEN to what 'kiln token create --role agent --name NAME' prints")
	case renamed:
		return misconfigured("this agent joined as %s; leave out --name, or set KILN_TOKEN to join again as %s", m.Name, m.config.Name)
	}
	return nil
}

// recoverFrom joins again after the coordinator has refused a session, if that can help. Otherwise it returns the error to end with.
func (m *member) recoverFrom(ctx context.Context, refusal error) error {
	message := status.Convert(refusal).Message()
	switch code, host := status.Code(refusal), shortHostname(); {
	case code == codes.Unauthenticated && m.config.Token != "":
		// A coordinator that was restored from a backup may not know the credential. If it has revoked the credential, it refuses this call too.
		m.config.Log.Warn("the coordinator does not know this node, so it joins again")
		return m.askToJoin(ctx)
	case code == codes.Unauthenticated:
		return fmt.Errorf("%s. To join again, set KILN_TOKEN to an agent token", message)
	case code == codes.AlreadyExists && m.config.Token != "" && m.config.Name == "" && host != m.Name:
		m.config.Log.Warn("the data directory is a copy of another node's, so this one joins under its own name", zap.String("name", host))
		return m.join(ctx, host)
	case code == codes.AlreadyExists:
		return misconfigured("%s; remove %s, and start this agent with an agent token and a --name of its own", message, m.path)
	}
	return refusal
}

func shortHostname() string {
	hostname, _ := os.Hostname()
	short, _, _ := strings.Cut(hostname, ".")
	return short
}

func (m *member) parseToken(text string) (transport.Token, error) {
	token, err := transport.ParseToken(text)
	if err != nil {
		return token, misconfigured("%v", err)
	}
	token.Address = cmp.Or(m.config.Server, token.Address)
	return token, nil
}

func (m *member) join(ctx context.Context, name string) error {
	invitation, err := m.parseToken(m.config.Token)
	if err != nil {
		return err
	}
	hash, hadJoined := blob.Digest(invitation.Secret.Hash()).String(), m.Joined
	credential, err := transport.ParseToken(m.Credential)
	if err != nil || m.Name != name || m.Invitation != hash {
		credential = transport.Token{CAHash: invitation.CAHash, Secret: transport.NewSecret()}
		m.membership = membership{Name: name, Invitation: hash}
	}
	credential.Address = invitation.Address
	m.Credential = credential.Text()
	if !hadJoined { // A credential that works is kept until the new one does.
		if err := m.save(); err != nil {
			return err
		}
	}
	if !m.Joined {
		if err := m.askToJoin(ctx); err != nil {
			return err
		}
	}
	m.Joined = true
	return m.save()
}

// askToJoin asks the coordinator to accept the credential that the agent holds.
func (m *member) askToJoin(ctx context.Context) error {
	invitation, invitationErr := m.parseToken(m.config.Token)
	credential, credentialErr := m.parseToken(m.Credential)
	if err := cmp.Or(invitationErr, credentialErr); err != nil {
		return err
	}
	conn, err := transport.Dial(invitation, "")
	if err != nil {
		return misconfigured("%v", err)
	}
	defer conn.Close()
	if err := m.retry(ctx, "join", func() error {
		_, err := kilnv1.NewAgentServiceClient(conn).Join(ctx, &kilnv1.JoinRequest{Name: m.Name, SecretHash: credential.Secret.Hash()})
		return err
	}); err != nil {
		return fmt.Errorf("joining %s: %w", invitation.Address, err)
	}
	return nil
}

func (m *member) save() error {
	data, err := json.Marshal(m.membership)
	if err != nil {
		return err
	}
	return disk.Publish(m.path, append(data, '\n'), 0o600)
}
