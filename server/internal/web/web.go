// Package web is the dashboard. It is a client of the API, and can do only what the signed-in token may.
package web

import (
	"crypto/sha256"
	"net/http"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

// AddressHeader tells the API where the browser is, for the audit trail.
const AddressHeader = "browser-address"

// Config holds the dashboard's dependencies and settings.
type Config struct {
	// API takes a session where a token would go.
	API      grpc.ClientConnInterface
	Sessions *auth.Sessions
	// PublicURL is empty if the dashboard has no port of its own.
	PublicURL string
	Log       *zap.Logger
}

type api struct {
	kilnv1.BuildServiceClient
	kilnv1.GuardServiceClient
	kilnv1.ImageServiceClient
	kilnv1.LabServiceClient
	kilnv1.NodeServiceClient
	kilnv1.PoolServiceClient
	kilnv1.RecipeServiceClient
	kilnv1.RecordServiceClient
	kilnv1.ReleaseServiceClient
}

type dashboard struct {
	Config
	api         api
	indexes     logIndexes
	submissions submissions
}

// New returns the dashboard.
func New(config Config) http.Handler {
	c := config.API
	s := &dashboard{Config: config, api: api{kilnv1.NewBuildServiceClient(c), kilnv1.NewGuardServiceClient(c), kilnv1.NewImageServiceClient(c),
		kilnv1.NewLabServiceClient(c), kilnv1.NewNodeServiceClient(c), kilnv1.NewPoolServiceClient(c), kilnv1.NewRecipeServiceClient(c), kilnv1.NewRecordServiceClient(c),
		kilnv1.NewReleaseServiceClient(c)}}
	s.submissions.byDigest, s.submissions.notices = map[[sha256.Size]byte]*submission{}, map[string]string{}
	forgeries := http.NewCrossOriginProtection()
	_ = forgeries.AddTrustedOrigin(config.PublicURL) // It is for a proxy that changes Host, and there may be none.
	return withSecurityHeaders(forgeries.Handler(s.routes()))
}

func (s *dashboard) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{file}", serveStatic)
	mux.Handle("GET /signin", s.forAnyone(signInByLink))
	mux.Handle("POST /signin", s.forAnyone(signInByToken))
	mux.Handle("POST /signout", s.forAnyone(signOut))
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                        serveBuilds,
		"GET /builds/{id}":                serveBuild,
		"GET /builds/{id}/test":           serveTest,
		"GET /builds/{id}/log":            serveLog,
		"GET /builds/{id}/log.txt":        serveRawLog,
		"POST /builds/{id}/cancel":        action{cancelBuild, serveBuild}.serve,
		"POST /builds/{id}/retry":         action{retryBuild, serveBuild}.serve,
		"GET /branches":                   serveBranches,
		"GET /history":                    serveHistory,
		"GET /failures":                   serveFailures,
		"GET /queue":                      serveQueue,
		"GET /nodes":                      serveNodes,
		"GET /nodes/{name}":               serveNode,
		"POST /nodes/{name}/drain":        action{drainNode, serveNode}.serve,
		"POST /nodes/{name}/resume":       action{resumeNode, serveNode}.serve,
		"GET /reservations":               serveReservations,
		"POST /reservations":              action{createReservation, serveReservations}.serve,
		"POST /reservations/{id}/extend":  action{extendReservation, serveReservations}.serve,
		"POST /reservations/{id}/release": action{releaseReservation, serveReservations}.serve,
		"GET /recipes":                    serveRecipes,
		"GET /recipes/{name}":             serveRecipe,
		"GET /releases":                   serveReleases,
		"GET /releases/{name}":            serveRelease,
		"GET /releases/{name}/{file}":     serveReleaseFile,
		"GET /release-key.pem":            serveReleaseKey,
		"/":                               serveNotFound,
	} {
		mux.Handle(pattern, s.signedIn(serve))
	}
	return mux
}

// withSecurityHeaders lets a page load only the dashboard's own files, and forbids inline scripts. It also limits the size of forms.
func withSecurityHeaders(next http.Handler) http.Handler {
	const largestForm = 64 << 10
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
			"form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	}), largestForm)
}
