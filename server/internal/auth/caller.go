package auth

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Caller is who makes a call, and from where.
type Caller struct {
	*kilnv1.Token
	Address string
}

// TrailEvent returns an event for the audit trail, with the caller as its author.
func (c Caller) TrailEvent(action, object string) *kilnv1.AuditEvent {
	return &kilnv1.AuditEvent{Time: timestamppb.Now(), User: c.GetUser(), Token: c.GetName(), Address: c.Address, Action: action, Object: object}
}

// MayChange reports whether a build is the caller's to cancel, retry or pin.
func MayChange(caller *kilnv1.Token, build *kilnv1.Build) bool {
	return caller.GetUser() == build.GetOwner() || admin.allows(caller) || build.GetGuard() != "" && releaser.allows(caller)
}

// CheckOwner refuses a caller for whom MayChange is false. verb says what the caller tried to do.
func CheckOwner(caller *kilnv1.Token, build *kilnv1.Build, verb string) error {
	if !MayChange(caller, build) {
		return refusal.New(refusal.Denied, "build %d belongs to %s, and only they or an admin may %s it", build.GetId(), build.GetOwner(), verb)
	}
	return nil
}

// IsAdmin reports whether the caller has the admin role.
func IsAdmin(caller *kilnv1.Token) bool { return caller.GetRole() == kilnv1.Role_ROLE_ADMIN }
