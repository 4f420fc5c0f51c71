// Package attest signs and verifies a release's SLSA provenance, which is an in-toto statement in a DSSE envelope.
package attest

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

const publicBlock, privateBlock = "PUBLIC KEY", "PRIVATE KEY"

// PublicKey verifies envelopes. It is a dsse.Verifier.
type PublicKey ed25519.PublicKey

// PrivateKey signs envelopes. It is a dsse.Signer.
type PrivateKey ed25519.PrivateKey

// NewPrivateKey returns a random key.
func NewPrivateKey() PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil) // The system's source of randomness does not fail.
	return PrivateKey(key)
}

// ParsePrivateKey reads PKCS #8 in PEM, as `openssl genpkey -algorithm ed25519` writes it.
func ParsePrivateKey(text []byte) (PrivateKey, error) {
	parsed, _ := x509.ParsePKCS8PrivateKey(pemBytes(text, privateBlock))
	if key, ok := parsed.(ed25519.PrivateKey); ok {
		return PrivateKey(key), nil
	}
	return nil, errors.New("it is no Ed25519 private key in PEM")
}

// ParsePublicKey reads what PublicKey.PEM returned.
func ParsePublicKey(text []byte) (PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey(pemBytes(text, publicBlock))
	if key, ok := parsed.(ed25519.PublicKey); ok {
		return PublicKey(key), nil
	}
	return nil, errors.New("it is no Ed25519 public key in PEM")
}

func pemBytes(text []byte, kind string) []byte {
	if block, _ := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF"))); block != nil && block.Type == kind {
		return block.Bytes
	}
	return nil
}

// PEM returns the key as ParsePrivateKey reads it.
func (k PrivateKey) PEM() []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.PrivateKey(k)) // Only a key of an unknown type fails.
	return pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: der})
}

// PublicKey returns the half that may be handed out.
func (k PrivateKey) PublicKey() PublicKey { return PublicKey(k[ed25519.SeedSize:]) }

// KeyID implements dsse.Signer.
func (k PrivateKey) KeyID() (string, error) { return k.PublicKey().KeyID() }

// Sign implements dsse.Signer.
func (k PrivateKey) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(ed25519.PrivateKey(k), data), nil
}

// PEM returns the key as OpenSSL writes one.
func (k PublicKey) PEM() []byte {
	der, _ := x509.MarshalPKIXPublicKey(k.Public()) // Only a key of an unknown type fails.
	return pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: der})
}

// Fingerprint names the key as OpenSSH would.
func (k PublicKey) Fingerprint() string {
	id, _ := k.KeyID() // Only a key of an unknown type fails.
	return id
}

// KeyID implements dsse.Verifier.
func (k PublicKey) KeyID() (string, error) { return dsse.SHA256KeyID(k.Public()) }

// Public implements dsse.Verifier.
func (k PublicKey) Public() crypto.PublicKey { return ed25519.PublicKey(k) }

// Verify implements dsse.Verifier.
func (k PublicKey) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(ed25519.PublicKey(k), data, signature) {
		return errors.New("the signature does not match")
	}
	return nil
}
