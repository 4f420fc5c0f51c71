package server

import (
	"context"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/guard"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/secrets"
)

type secretService struct {
	kilnv1.UnimplementedSecretServiceServer
	vault  *secrets.Vault
	guards *guard.Guards
}

// secretOwner does not need the guard to exist, so that its first build can have the secret.
func secretOwner(caller *kilnv1.Token, guard string) (string, error) {
	if guard == "" {
		return caller.GetUser(), nil
	} else if caller.GetRole() < kilnv1.Role_ROLE_RELEASER {
		return "", refusal.New(refusal.Denied, "a guard's secrets need the role releaser; ask an admin for such a token")
	} else if err := recipe.CheckName(guard); err != nil {
		return "", refusal.New(refusal.Invalid, "--guard: %v", err)
	}
	return kilnv1.GuardOwner(guard), nil
}

func (s secretService) SetSecret(ctx context.Context, request *kilnv1.SetSecretRequest) (*kilnv1.SetSecretResponse, error) {
	caller := callerOf(ctx)
	owner, err := secretOwner(caller, request.GetGuard())
	if err != nil {
		return nil, err
	}
	secret, err := s.vault.Set(owner, request.GetName(), request.GetValue(), caller.GetUser())
	if err != nil {
		return nil, err
	}
	s.guards.RetryRefused(request.GetGuard())
	return &kilnv1.SetSecretResponse{Secret: secret}, nil
}

func (s secretService) ListSecrets(ctx context.Context, request *kilnv1.ListSecretsRequest) (*kilnv1.ListSecretsResponse, error) {
	owner, err := secretOwner(callerOf(ctx), request.GetGuard())
	if err != nil {
		return nil, err
	}
	all, err := s.vault.List(owner)
	return &kilnv1.ListSecretsResponse{Secrets: all}, err
}

func (s secretService) RemoveSecret(ctx context.Context, request *kilnv1.RemoveSecretRequest) (*kilnv1.RemoveSecretResponse, error) {
	owner, err := secretOwner(callerOf(ctx), request.GetGuard())
	if err != nil {
		return nil, err
	}
	return &kilnv1.RemoveSecretResponse{}, s.vault.Remove(owner, request.GetName())
}
