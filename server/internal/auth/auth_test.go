package auth

import (
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestEveryMethodHasARule(t *testing.T) {
	methods := 0
	protoregistry.GlobalFiles.RangeFilesByPackage("kiln.v1", func(file protoreflect.FileDescriptor) bool {
		for s := range file.Services().Len() {
			service := file.Services().Get(s)
			if string(service.FullName()) == kilnv1.RunService_ServiceDesc.ServiceName { // Only agents serve it.
				continue
			}
			for m := range service.Methods().Len() {
				name := fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(m).Name())
				if _, ruled := rules[name]; !ruled || IsPublic(name) || Authorize(&kilnv1.Token{}, name) == nil {
					t.Errorf("%s has no rule, or one that lets anybody in", name)
				}
				methods++
			}
		}
		return true
	})
	if methods != len(rules) {
		t.Errorf("%d methods have %d rules", methods, len(rules))
	}
}

func TestAgentsAndPeopleAreKeptApart(t *testing.T) {
	admin, joining := &kilnv1.Token{Role: kilnv1.Role_ROLE_ADMIN}, &kilnv1.Token{Role: kilnv1.Role_ROLE_AGENT}
	joined := &kilnv1.Token{Role: kilnv1.Role_ROLE_AGENT, Node: "node"}
	pool := &kilnv1.Token{Role: kilnv1.Role_ROLE_POOL}
	for method, only := range map[string]*kilnv1.Token{
		kilnv1.BuildService_ReadLog_FullMethodName: admin, kilnv1.AgentService_Join_FullMethodName: joining, kilnv1.AgentService_FetchSource_FullMethodName: joined,
		kilnv1.PoolService_SyncPool_FullMethodName: pool, kilnv1.PoolService_EndAllocation_FullMethodName: nil,
		"/kiln.v1.BuildService/Unheard": nil,
	} {
		for _, caller := range []*kilnv1.Token{admin, joining, joined, pool} {
			if err := Authorize(caller, method); (err == nil) != (caller == only) {
				t.Errorf("%v calls %s: got %v", caller, method, err)
			}
		}
	}
}

func TestWhichCertificateIsServed(t *testing.T) {
	ca, err := OpenCA(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	now, site := time.Now(), &tls.Certificate{}
	config := ca.ServerTLS(nil, site, func() time.Time { return now })
	for range 3 {
		own, err := config.GetCertificate(&tls.ClientHelloInfo{ServerName: transport.ServerName})
		if err != nil || own.Leaf.CheckSignatureFrom(ca.root.Leaf) != nil || own.Leaf.NotAfter.Sub(now) < leafRenewal {
			t.Fatalf("at %v: no certificate of the CA with time to spare: %v", now, err)
		}
		now = now.Add(leafLife - day)
	}
	if got, _ := config.GetCertificate(&tls.ClientHelloInfo{ServerName: "kiln.example.org"}); got != site {
		t.Error("another program does not get the site's certificate")
	}
}
