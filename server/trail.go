package server

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// notInTrail matches the calls that only read, and the steps of running a job. Every other call is recorded, including any added later.
// SubmitBuild, RetryBuild, Shell and Backup store their own events.
var notInTrail = regexp.MustCompile(`^(Get|List|Watch|Read|Find|Download|Upload|Fetch)|^(Session|Report|Finish|ClaimAutogen|ShareAutogen|PrepareImage|SubmitBuild|RetryBuild|Shell|ServeShell|Backup|Tunnel|SyncPool)$`)

// addToTrail records a call that changed something or was denied. Calls without a valid token are left out, so that they cannot fill the disk.
func (g gate) addToTrail(ctx context.Context, method string, request, reply any, err error) {
	caller, action := callerWithAddress(ctx), path.Base(method)
	done, denied := err == nil && !notInTrail.MatchString(action), status.Code(err) == codes.PermissionDenied
	if offer, ok := reply.(*kilnv1.CreateReleaseResponse); ok && offer.GetRelease() == nil { // It has only been told what to upload.
		done = false
	} else if pull, ok := reply.(*kilnv1.PullImageResponse); ok && pull.GetPulling() != nil {
		done = false
	}
	if caller.Token == nil || !done && (!denied || !g.denials.count(caller.GetName())) {
		return
	}
	event := caller.TrailEvent(action, fmt.Sprintf("%.200s", objectOf(request, reply)))
	event.Refusal = status.Convert(err).Message()
	g.record(event)
}

// denials keeps one token from flooding the trail.
type denials struct {
	mu      sync.Mutex
	since   time.Time
	byToken map[string]int
}

// count reports whether a denial is among the token's first of this minute.
func (d *denials) count(token string) bool {
	const maxPerMinute = 30
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.since) > time.Minute {
		d.since, d.byToken = time.Now(), map[string]int{}
	}
	d.byToken[token]++
	return d.byToken[token] <= maxPerMinute
}

func objectOf(request, reply any) string {
	if pushed, ok := reply.(*kilnv1.PushRecipeResponse); ok {
		return fmt.Sprintf("recipe %s, revision %d", pushed.GetRecipe().GetName(), pushed.GetRecipe().GetRevision())
	}
	if changed, ok := reply.(interface{ GetReservation() *kilnv1.Reservation }); ok && changed.GetReservation() != nil {
		r := changed.GetReservation()
		return fmt.Sprintf("reservation %d, of %s until %s", r.GetId(), r.GetNode(), r.GetEndsAt().AsTime().Format(time.RFC3339))
	}
	if added, ok := reply.(*kilnv1.AddGuardResponse); ok && added.GetStatus() != nil {
		return fmt.Sprintf("guard %s, of %s", added.GetStatus().GetGuard().GetName(), added.GetStatus().GetGuard().GetRepository())
	}
	switch r := request.(type) {
	case *kilnv1.RunGuardRequest:
		return "guard " + r.GetName()
	case *kilnv1.RemoveGuardRequest:
		return "guard " + r.GetName()
	case interface {
		GetName() string
		GetGuard() string
	}:
		return strings.TrimSuffix("secret "+r.GetName()+", of the guard "+r.GetGuard(), ", of the guard ")
	case *kilnv1.ExtendReservationRequest:
		return fmt.Sprint("reservation ", r.GetId())
	case *kilnv1.ReleaseReservationRequest:
		return fmt.Sprint("reservation ", r.GetId())
	case *kilnv1.CreateTokenRequest:
		return fmt.Sprintf("token %s, with the role %s", r.GetName(), r.GetRole().Word())
	case *kilnv1.RevokeTokenRequest:
		return "token " + r.GetName()
	case *kilnv1.RemoveRecipeRequest:
		return "recipe " + r.GetName()
	case *kilnv1.CreateReleaseRequest:
		return "release " + r.GetName()
	case *kilnv1.CancelReleaseRequest:
		return "release " + r.GetName()
	case *kilnv1.PinBuildRequest:
		return fmt.Sprintf("build %d, pinned: %t", r.GetId(), r.GetPinned())
	case interface{ GetId() uint64 }:
		return fmt.Sprint("build ", r.GetId())
	case interface{ GetReference() string }:
		return "image " + r.GetReference()
	case *kilnv1.JoinRequest:
		return "node " + r.GetName()
	case *kilnv1.DrainNodeRequest:
		return "node " + r.GetName()
	case *kilnv1.ResumeNodeRequest:
		return "node " + r.GetName()
	case *kilnv1.RemovePoolRequest:
		return "pool " + r.GetName()
	case *kilnv1.RemoveNodeRequest:
		return "node " + r.GetName()
	}
	return ""
}
