package attest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// Extension is the suffix of a release's envelope file, which is an in-toto bundle of one line.
const Extension = ".intoto.jsonl"

const payloadType = "application/vnd.in-toto+json"

// Sign returns the content of a release's envelope.
func Sign(ctx context.Context, key PrivateKey, p *Provenance) ([]byte, error) {
	payload, err := p.statement()
	if err != nil {
		return nil, fmt.Errorf("writing the provenance: %w", err)
	}
	signer, err := dsse.NewEnvelopeSigner(key)
	if err != nil {
		return nil, err
	}
	envelope, err := signer.SignPayload(ctx, payloadType, payload)
	if err != nil {
		return nil, err
	}
	return line(envelope), nil
}

func line(envelope *dsse.Envelope) []byte {
	text, _ := json.Marshal(envelope) // It holds only strings.
	return append(text, '\n')
}

// Open verifies an envelope and returns its provenance. It fails unless key signed the envelope and no byte has changed since.
func Open(ctx context.Context, key PublicKey, text []byte) (*Provenance, error) {
	var envelope dsse.Envelope
	if err := json.Unmarshal(text, &envelope); err != nil || len(envelope.Signatures) == 0 {
		return nil, errors.New("it is no signed DSSE envelope")
	} else if signer := envelope.Signatures[0].KeyID; signer != key.Fingerprint() {
		return nil, fmt.Errorf("it names the key %.60q, and yours is %q", signer, key.Fingerprint())
	}
	verifier, err := dsse.NewEnvelopeVerifier(key)
	if err != nil {
		return nil, err
	}
	_, payload, err := verifier.VerifyAndDecode(ctx, &envelope)
	if err != nil || !bytes.Equal(text, canonicalEnvelope(key, payload, envelope.Signatures[0])) {
		return nil, errors.New("it has changed since it was signed")
	}
	return parseStatement(payload)
}

// canonicalEnvelope returns the envelope exactly as Sign wrote it. The same JSON and base64 can be written in other ways, which the
// signature would not detect.
func canonicalEnvelope(key PublicKey, payload []byte, signature dsse.Signature) []byte {
	raw, _ := base64.StdEncoding.DecodeString(signature.Sig) // What is not base64 comes out as something else.
	return line(&dsse.Envelope{PayloadType: payloadType, Payload: base64.StdEncoding.EncodeToString(payload),
		Signatures: []dsse.Signature{{KeyID: key.Fingerprint(), Sig: base64.StdEncoding.EncodeToString(raw)}}})
}
