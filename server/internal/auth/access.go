package auth

import (
	"path"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// A rule says who may call a method, and describes them.
type rule struct {
	who    string
	allows func(caller *kilnv1.Token) bool
}

// atLeast orders people's roles: viewer, developer, releaser, admin.
func atLeast(role kilnv1.Role) rule {
	return rule{"the role " + role.Word(), func(caller *kilnv1.Token) bool {
		return role <= caller.GetRole() && caller.GetRole() <= kilnv1.Role_ROLE_ADMIN
	}}
}

var (
	viewer    = atLeast(kilnv1.Role_ROLE_VIEWER)
	developer = atLeast(kilnv1.Role_ROLE_DEVELOPER)
	releaser  = atLeast(kilnv1.Role_ROLE_RELEASER)
	admin     = atLeast(kilnv1.Role_ROLE_ADMIN)

	joiner = rule{"the role agent", func(caller *kilnv1.Token) bool {
		return caller.GetRole() == kilnv1.Role_ROLE_AGENT && caller.GetNode() == ""
	}}
	node     = rule{"the credential of a joined agent", func(caller *kilnv1.Token) bool { return caller.GetNode() != "" }}
	pool     = rule{"the role pool", func(caller *kilnv1.Token) bool { return caller.GetRole() == kilnv1.Role_ROLE_POOL }}
	poolNode = rule{"the credential of a pool's agent", func(caller *kilnv1.Token) bool { return node.allows(caller) && caller.GetTicket() != nil }}
	uploader = rule{developer.who, func(caller *kilnv1.Token) bool { return developer.allows(caller) || node.allows(caller) }}
)

// rules lists every method that can be called. Whether a build or an attempt belongs to the caller is checked elsewhere.
var rules = map[string]rule{
	kilnv1.FarmService_GetFarm_FullMethodName: viewer,

	kilnv1.BuildService_SubmitBuild_FullMethodName:     developer,
	kilnv1.BuildService_OfferHistory_FullMethodName:    developer,
	kilnv1.BuildService_SupplyHistory_FullMethodName:   developer,
	kilnv1.BuildService_RetryBuild_FullMethodName:      developer,
	kilnv1.BuildService_CancelBuild_FullMethodName:     developer,
	kilnv1.BuildService_PinBuild_FullMethodName:        developer,
	kilnv1.BuildService_GetBuild_FullMethodName:        viewer,
	kilnv1.BuildService_ListBuilds_FullMethodName:      viewer,
	kilnv1.BuildService_WatchBuild_FullMethodName:      viewer,
	kilnv1.BuildService_ReadLog_FullMethodName:         viewer,
	kilnv1.BuildService_DownloadOutputs_FullMethodName: viewer,

	kilnv1.RecordService_GetJobRecord_FullMethodName:      viewer,
	kilnv1.RecordService_ListTests_FullMethodName:         viewer,
	kilnv1.RecordService_GetTestHistory_FullMethodName:    viewer,
	kilnv1.RecordService_DownloadRecord_FullMethodName:    developer,
	kilnv1.RecordService_DownloadInstalled_FullMethodName: viewer,

	kilnv1.BlobService_FindMissingBlobs_FullMethodName: uploader,
	kilnv1.BlobService_UploadBlobs_FullMethodName:      uploader,

	kilnv1.RecipeService_PushRecipe_FullMethodName:          releaser,
	kilnv1.RecipeService_RemoveRecipe_FullMethodName:        releaser,
	kilnv1.RecipeService_GetRecipe_FullMethodName:           viewer,
	kilnv1.RecipeService_ListRecipes_FullMethodName:         viewer,
	kilnv1.RecipeService_ListRecipeRevisions_FullMethodName: viewer,

	kilnv1.GuardService_AddGuard_FullMethodName:    releaser,
	kilnv1.GuardService_RunGuard_FullMethodName:    releaser,
	kilnv1.GuardService_RemoveGuard_FullMethodName: releaser,
	kilnv1.GuardService_GetGuard_FullMethodName:    viewer,
	kilnv1.GuardService_ListGuards_FullMethodName:  viewer,

	kilnv1.SecretService_SetSecret_FullMethodName:    developer,
	kilnv1.SecretService_ListSecrets_FullMethodName:  developer,
	kilnv1.SecretService_RemoveSecret_FullMethodName: developer,

	kilnv1.ReleaseService_CreateRelease_FullMethodName:       releaser,
	kilnv1.ReleaseService_CancelRelease_FullMethodName:       releaser,
	kilnv1.ReleaseService_GetRelease_FullMethodName:          viewer,
	kilnv1.ReleaseService_ListReleases_FullMethodName:        viewer,
	kilnv1.ReleaseService_WatchRelease_FullMethodName:        viewer,
	kilnv1.ReleaseService_DownloadReleaseFile_FullMethodName: viewer,
	kilnv1.ReleaseService_GetReleaseKey_FullMethodName:       viewer,

	kilnv1.ImageService_ListImages_FullMethodName:  viewer,
	kilnv1.ImageService_PullImage_FullMethodName:   developer,
	kilnv1.ImageService_RemoveImage_FullMethodName: releaser,

	kilnv1.NodeService_ListNodes_FullMethodName:  viewer,
	kilnv1.NodeService_GetNode_FullMethodName:    viewer,
	kilnv1.NodeService_RemoveNode_FullMethodName: admin,
	kilnv1.NodeService_DrainNode_FullMethodName:  admin,
	kilnv1.NodeService_ResumeNode_FullMethodName: admin,

	kilnv1.LabService_GetQueue_FullMethodName:           viewer,
	kilnv1.LabService_GetFreeNodes_FullMethodName:       viewer,
	kilnv1.LabService_GetUsage_FullMethodName:           viewer,
	kilnv1.LabService_ListReservations_FullMethodName:   viewer,
	kilnv1.LabService_CreateReservation_FullMethodName:  developer,
	kilnv1.LabService_ExtendReservation_FullMethodName:  developer,
	kilnv1.LabService_ReleaseReservation_FullMethodName: developer,

	kilnv1.DashboardService_CreateSignIn_FullMethodName: viewer,
	kilnv1.DashboardService_Tunnel_FullMethodName:       viewer,

	kilnv1.ShellService_Shell_FullMethodName:      developer,
	kilnv1.ShellService_ServeShell_FullMethodName: node,

	kilnv1.PoolService_OpenPool_FullMethodName:      pool,
	kilnv1.PoolService_SyncPool_FullMethodName:      pool,
	kilnv1.PoolService_EndAllocation_FullMethodName: poolNode,
	kilnv1.PoolService_ListPools_FullMethodName:     viewer,
	kilnv1.PoolService_RemovePool_FullMethodName:    admin,

	kilnv1.AdminService_Backup_FullMethodName:          admin,
	kilnv1.AdminService_CheckStore_FullMethodName:      admin,
	kilnv1.AdminService_Prune_FullMethodName:           admin,
	kilnv1.AdminService_ListAuditEvents_FullMethodName: admin,

	kilnv1.TokenService_CreateToken_FullMethodName: admin,
	kilnv1.TokenService_ListTokens_FullMethodName:  admin,
	kilnv1.TokenService_RevokeToken_FullMethodName: admin,

	kilnv1.AgentService_Join_FullMethodName:         joiner,
	kilnv1.AgentService_Session_FullMethodName:      node,
	kilnv1.AgentService_FetchSource_FullMethodName:  node,
	kilnv1.AgentService_AwaitHistory_FullMethodName: node,
	kilnv1.AgentService_Report_FullMethodName:       node,
	kilnv1.AgentService_Finish_FullMethodName:       node,
	kilnv1.AgentService_ClaimAutogen_FullMethodName: node,
	kilnv1.AgentService_ShareAutogen_FullMethodName: node,
	kilnv1.AgentService_FetchAutogen_FullMethodName: node,
	kilnv1.AgentService_PrepareImage_FullMethodName: node,
	kilnv1.AgentService_FetchLayer_FullMethodName:   node,
	kilnv1.AgentService_MeetRun_FullMethodName:      node,
}

// IsPublic reports whether a method needs no token: health and reflection say nothing of the farm.
func IsPublic(method string) bool {
	return strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.")
}

// Authorize refuses a call that no rule allows.
func Authorize(caller *kilnv1.Token, method string) error {
	rule, known := rules[method]
	if !known {
		return refusal.New(refusal.Denied, "nobody may call %s", method)
	}
	if !rule.allows(caller) {
		return refusal.New(refusal.Denied, "the token %s has the role %s, and %s needs %s; ask an admin for such a token",
			caller.GetName(), caller.GetRole().Word(), path.Base(method), rule.who)
	}
	return nil
}
