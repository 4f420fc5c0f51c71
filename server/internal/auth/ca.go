// Package auth says who the coordinator is, who its callers are, and what each may call.
package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
)

const (
	day         = 24 * time.Hour
	caLife      = 50 * 365 * day
	leafLife    = 365 * day
	leafRenewal = 30 * day
	// A DPU without a battery may boot with a clock that is far behind.
	clockLeeway = 365 * day
)

// The CA's files in the data directory.
const (
	CertFile = "ca.pem"
	KeyFile  = "ca.key"
)

// CA is the coordinator's own certificate authority, which every token pins.
type CA struct {
	root tls.Certificate

	mu   sync.Mutex
	leaf *tls.Certificate
}

// OpenCA reads ca.pem and ca.key in dir, and makes them at the first start.
func OpenCA(dir string) (*CA, error) {
	certPath, keyPath := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	if !disk.Exists(certPath) {
		if err := createCA(certPath, keyPath); err != nil {
			return nil, fmt.Errorf("creating the CA: %w", err)
		}
	}
	root, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("reading the CA in %s: %w; every token depends on it, so restore it from a backup", dir, err)
	}
	return &CA{root: root}, nil
}

func createCA(certPath, keyPath string) error {
	root, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "kiln CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, time.Now(), caLife, nil)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(root.PrivateKey)
	if err != nil {
		return err
	}
	if err := disk.Publish(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		return err
	}
	return disk.Publish(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}), 0o644)
}

// issue makes a key and its certificate, which signs itself when signer is nil.
func issue(template *x509.Certificate, now time.Time, life time.Duration, signer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = now.Add(-clockLeeway), now.Add(life)
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: append([][]byte{der}, signer.Certificate...), PrivateKey: key, Leaf: leaf}, err
}

// Hash is what tokens pin.
func (ca *CA) Hash() [sha256.Size]byte { return sha256.Sum256(ca.root.Leaf.Raw) }

// ServerTLS serves a certificate of the CA for hosts, and renews it before it runs out.
// If site is not nil, that certificate is served to all clients except kiln's own.
func (ca *CA) ServerTLS(hosts []string, site *tls.Certificate, now func() time.Time) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if site != nil && hello.ServerName != transport.ServerName {
				return site, nil
			}
			return ca.currentLeaf(hosts, now())
		},
	}
}

func (ca *CA) currentLeaf(hosts []string, now time.Time) (*tls.Certificate, error) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	if ca.leaf != nil && ca.leaf.Leaf.NotAfter.Sub(now) > leafRenewal {
		return ca.leaf, nil
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kiln coordinator"}, DNSNames: []string{transport.ServerName},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := issue(template, now, leafLife, &ca.root)
	if err == nil {
		ca.leaf = leaf
	}
	return leaf, err
}
