package auth

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"maps"
	"sync"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

const (
	// SessionLife is how long a browser stays signed in, unless its token ends first.
	SessionLife = 30 * day
	codeLife    = 2 * time.Minute
	maxCodes    = 20
)

// Sessions signs browsers in. A session is a signed token name and expiry time. Nothing is stored, so it survives a restart,
// and it ends when its token does.
type Sessions struct {
	tokens *Tokens
	key    []byte

	mu    sync.Mutex
	codes map[string]invitation
}

type invitation struct {
	token, session string
	end            time.Time
}

// NewSessions derives its key from that of the CA.
func NewSessions(tokens *Tokens, ca *CA) (*Sessions, error) {
	secret, err := x509.MarshalPKCS8PrivateKey(ca.root.PrivateKey)
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "kiln dashboard sessions", sha256.Size)
	return &Sessions{tokens: tokens, key: key, codes: map[string]invitation{}}, err
}

// Farm returns an id that tells this coordinator's cookies from others'. Browsers share cookies between the ports of a host.
func (s *Sessions) Farm() string { return fmt.Sprintf("%.4x", s.tokens.template.CAHash) }

// Invite returns a sign-in code that Redeem accepts once.
func (s *Sessions) Invite(caller *kilnv1.Token) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.codes, func(_ string, i invitation) bool { return time.Now().After(i.end) })
	unused := 0
	for _, i := range s.codes {
		if i.token == caller.GetName() {
			unused++
		}
	}
	if unused >= maxCodes {
		return "", refusal.New(refusal.Unfit, "the token has %d unused links, which is the limit; use one, or wait two minutes", maxCodes)
	}
	code := rand.Text()
	s.codes[code] = invitation{caller.GetName(), s.start(caller), time.Now().Add(codeLife)}
	return code, nil
}

// Redeem returns the session of a code.
func (s *Sessions) Redeem(code string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	invited := s.codes[code]
	delete(s.codes, code)
	if time.Now().After(invited.end) {
		return "", refusal.New(refusal.Unauthenticated, "this link has been used, or is older than two minutes; run 'kiln open' again")
	}
	return invited.session, nil
}

// OfToken returns a session for the text of a person's token.
func (s *Sessions) OfToken(text string) (string, error) {
	token, err := s.tokens.Authenticate(text)
	if err == nil {
		err = Authorize(token, kilnv1.DashboardService_CreateSignIn_FullMethodName)
	}
	if err != nil {
		return "", err
	}
	return s.start(token), nil
}

func (s *Sessions) start(token *kilnv1.Token) string {
	_, hash := s.tokens.named(token.GetName())
	return s.sign(token.GetName(), hash, time.Now().Add(SessionLife).Unix())
}

// sign covers the secret's hash, so that a later token of the same name does not revive a session.
func (s *Sessions) sign(name string, hash secretHash, end int64) string {
	mac := hmac.New(sha256.New, s.key)
	fmt.Fprintf(mac, "%x %d", hash, end)
	return fmt.Sprintf("%d.%x.%x", end, name, mac.Sum(nil))
}

// Authenticate returns the token that a session stands for.
func (s *Sessions) Authenticate(session string) (*kilnv1.Token, error) {
	var end int64
	var name string
	_, _ = fmt.Sscanf(session, "%d.%x.", &end, &name) // What is malformed differs from what sign makes of it.
	token, hash := s.tokens.named(name)
	if !hmac.Equal([]byte(session), []byte(s.sign(name, hash, end))) || time.Now().Unix() >= end {
		return nil, refusal.New(refusal.Unauthenticated, "this browser is not signed in, or its token was revoked")
	}
	return inForce(token)
}

// Revoked returns a channel that is closed when a token is next revoked or replaced.
func (s *Sessions) Revoked() <-chan struct{} { return s.tokens.Revoked() }
