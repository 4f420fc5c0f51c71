package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// ErrUnsigned says that a webhook's request does not prove the secret.
var ErrUnsigned = errors.New("the signature or the token is missing or wrong")

// Verify checks GitHub's signature, or GitLab's token or signature. It keeps nothing of the body.
func Verify(header http.Header, body io.Reader, secret string) error {
	token, wanted := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256([]byte(secret))
	switch {
	case secret == "":
		return ErrUnsigned
	case hmac.Equal(token[:], wanted[:]):
		return nil
	case header.Get("X-Hub-Signature-256") != "":
		return checkSignature([]byte(secret), body, header.Get("X-Hub-Signature-256"), "sha256=", hex.EncodeToString)
	}
	return verifyGitLab(header, body, secret)
}

// verifyGitLab is for a signing token, which follows the specification of Standard Webhooks.
func verifyGitLab(header http.Header, body io.Reader, secret string) error {
	encoded, isSigningToken := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !isSigningToken || err != nil || len(key) == 0 || header.Get("Webhook-Signature") == "" {
		return ErrUnsigned
	}
	signed := io.MultiReader(strings.NewReader(header.Get("Webhook-Id")+"."+header.Get("Webhook-Timestamp")+"."), body)
	return checkSignature(key, signed, header.Get("Webhook-Signature"), "v1,", base64.StdEncoding.EncodeToString)
}

// checkSignature looks for the expected signature among those in a header.
func checkSignature(key []byte, signed io.Reader, offered, prefix string, encode func([]byte) string) error {
	mac := hmac.New(sha256.New, key)
	if _, err := io.Copy(mac, signed); err != nil {
		return err
	}
	right := []byte(prefix + encode(mac.Sum(nil)))
	if !slices.ContainsFunc(strings.Fields(offered), func(signature string) bool { return hmac.Equal([]byte(signature), right) }) {
		return ErrUnsigned
	}
	return nil
}
