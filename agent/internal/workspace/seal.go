package workspace

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/gob"
	"os"
)

// The records have each make's environment, and so a job's secrets. They are then encrypted with a key that is made from those.
// So the disk does not reveal a secret, and a job with another value cannot read them, and starts from nothing.

func (w *Workspace) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(w.recordsKey)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (w *Workspace) readRecords() error {
	if w.recordsKey == nil {
		return decodeFile(w.Private(recordsFile), &w.records)
	}
	var data []byte
	gcm, err := w.cipher()
	if err == nil {
		data, err = os.ReadFile(w.Private(recordsFile))
	}
	if err == nil {
		data, err = gcm.Open(nil, nil, data, nil)
	}
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(&w.records)
}

func (w *Workspace) writeRecords() error {
	if w.recordsKey == nil {
		return encodeFile(w.Private(recordsFile), w.records)
	}
	var data bytes.Buffer
	gcm, err := w.cipher()
	if err == nil {
		err = gob.NewEncoder(&data).Encode(w.records)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(w.Private(recordsFile), gcm.Seal(nil, nil, data.Bytes(), nil), 0o600)
}
