package auth

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/transport"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

type secretHash = [sha256.Size]byte

// Tokens issues and checks tokens. It is safe for concurrent use, and the tokens that it returns must not be changed.
type Tokens struct {
	store *store.Store
	// template has the address and the CA of every token.
	template transport.Token
	revoked  wake.Signal

	// writing serializes changes. Its holder may read the maps without mu, which is never held across a commit.
	writing sync.Mutex
	mu      sync.RWMutex
	byName  map[string]secretHash
	byHash  store.Tokens
}

// OpenTokens loads the tokens of a coordinator that callers reach at address.
func OpenTokens(s *store.Store, address string, ca *CA) (*Tokens, error) {
	t := &Tokens{store: s, template: transport.Token{Address: address, CAHash: ca.Hash()}, byName: map[string]secretHash{}, byHash: store.Tokens{}}
	stored, err := s.Tokens()
	if err == nil {
		t.apply(stored)
	}
	return t, err
}

// Authenticate returns the caller that a token's text stands for.
func (t *Tokens) Authenticate(text string) (*kilnv1.Token, error) {
	parsed, err := transport.ParseToken(text)
	if err != nil {
		return nil, refusal.New(refusal.Unauthenticated, "%v", err)
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return inForce(t.byHash[secretHash(parsed.Secret.Hash())])
}

func inForce(token *kilnv1.Token) (*kilnv1.Token, error) {
	if token == nil {
		return nil, refusal.New(refusal.Unauthenticated, "the coordinator does not know this token, or it was revoked; ask an admin for a new one")
	}
	if end := token.GetExpiresAt(); end != nil && !time.Now().Before(end.AsTime()) {
		return nil, refusal.New(refusal.Unauthenticated, "the token %s expired at %s; ask an admin for a new one", token.GetName(), end.AsTime().Format(time.RFC3339))
	}
	return token, nil
}

// named returns a token with the hash of its secret, or nil.
func (t *Tokens) named(name string) (*kilnv1.Token, secretHash) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byHash[t.byName[name]], t.byName[name]
}

// Revoked returns a channel that is closed when a token is next revoked or replaced.
func (t *Tokens) Revoked() <-chan struct{} { return t.revoked.Next() }

// Readdress returns a token's text with the address that the coordinator has now.
func (t *Tokens) Readdress(text string) (string, error) {
	token, err := transport.ParseToken(text)
	token.Address = t.template.Address
	return token.Text(), err
}

// Create issues a token, and returns its text.
func (t *Tokens) Create(request *kilnv1.CreateTokenRequest) (*kilnv1.Token, string, error) {
	token := &kilnv1.Token{Name: request.GetName(), User: cmp.Or(request.GetUser(), request.GetName()),
		Role: request.GetRole(), MaxUses: request.GetMaxUses(), CreatedAt: timestamppb.Now()}
	if lifetime := request.GetLifetime(); lifetime != nil && lifetime.AsDuration() <= 0 {
		return nil, "", refusal.New(refusal.Invalid, "a token's lifetime must be positive")
	} else if lifetime != nil {
		token.ExpiresAt = timestamppb.New(token.GetCreatedAt().AsTime().Add(lifetime.AsDuration()))
	}
	if err := checkNew(token); err != nil {
		return nil, "", err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if _, taken := t.byName[token.GetName()]; taken {
		return nil, "", refusal.New(refusal.Conflict, "a token named %s exists; choose another name, or revoke that one", token.GetName())
	}
	issued := t.template
	issued.Secret = transport.NewSecret()
	return token, issued.Text(), t.save(store.Tokens{secretHash(issued.Secret.Hash()): token})
}

func checkNew(token *kilnv1.Token) error {
	if err := cmp.Or(recipe.CheckName(token.GetName()), recipe.CheckName(token.GetUser())); err != nil {
		return refusal.New(refusal.Invalid, "%v", err)
	}
	if _, known := kilnv1.Role_name[int32(token.GetRole())]; !known || token.GetRole() == kilnv1.Role_ROLE_UNSPECIFIED {
		return refusal.New(refusal.Invalid, "a token needs a role: viewer, developer, releaser, admin, agent or pool")
	}
	if uses := token.GetMaxUses(); uses < 0 || uses > 0 && token.GetRole() != kilnv1.Role_ROLE_AGENT {
		return refusal.New(refusal.Invalid, "--uses counts the agents that may join, so it takes a positive number and the role agent")
	}
	return nil
}

// List returns every token, by name.
func (t *Tokens) List() []*kilnv1.Token {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.byHash), func(a, b *kilnv1.Token) int { return strings.Compare(a.GetName(), b.GetName()) })
}

// Revoke removes a token. Agents that joined with it keep their own credentials.
func (t *Tokens) Revoke(name string) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	hash, found := t.byName[name]
	if !found {
		return refusal.New(refusal.NotFound, "no token is named %q; 'kiln token ls' lists them", name)
	}
	return t.save(store.Tokens{hash: nil})
}

// NodeCredential is the name of the token that a joined agent holds. No user can choose such a name.
func NodeCredential(node string) string { return "node/" + node }

// Enrol spends one use of the token joiner on a credential for node, which replaces any earlier one.
func (t *Tokens) Enrol(joiner *kilnv1.Token, node string, hash secretHash) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if existing := t.byHash[hash]; existing.GetNode() == node {
		return nil
	} else if existing != nil {
		return refusal.New(refusal.Conflict, "that secret is in use; start the agent with an empty data directory")
	}
	if revoked, err := t.store.WasRevoked(hash); revoked || err != nil {
		return cmp.Or(err, refusal.New(refusal.Denied, "the credential of %s was revoked or replaced; to join as a new node, remove credential.json from the agent's data directory", node))
	}
	joinerHash, found := t.byName[joiner.GetName()]
	spent := proto.CloneOf(t.byHash[joinerHash])
	if !found || spent.GetMaxUses() > 0 && spent.GetUses() >= spent.GetMaxUses() {
		return refusal.New(refusal.Denied, "the token %s is used up; make another with 'kiln token create --role agent'", joiner.GetName())
	}
	spent.Uses++
	changes := store.Tokens{joinerHash: spent, hash: {Name: NodeCredential(node), User: joiner.GetUser(),
		Role: kilnv1.Role_ROLE_AGENT, Node: node, Ticket: joiner.GetTicket(), CreatedAt: timestamppb.Now()}}
	if earlier, found := t.byName[NodeCredential(node)]; found {
		changes[earlier] = nil
	}
	return t.save(changes)
}

func (t *Tokens) save(changes store.Tokens) error {
	err := t.store.SaveTokens(changes)
	if err == nil {
		t.apply(changes)
	}
	return err
}

func (t *Tokens) apply(changes store.Tokens) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Removals come first, since a node's new credential has the name of its old one.
	for hash, token := range changes {
		if token == nil {
			delete(t.byName, t.byHash[hash].GetName())
			delete(t.byHash, hash)
			t.revoked.Notify()
		}
	}
	for hash, token := range changes {
		if token != nil {
			t.byHash[hash], t.byName[token.GetName()] = token, hash
		}
	}
}
