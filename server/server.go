// Package server is the coordinator: it keeps recipes and builds, and hands jobs to agents.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/catalog"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/guard"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/releases"
	"github.com/kiln/kiln/server/internal/results"
	"github.com/kiln/kiln/server/internal/secrets"
	"github.com/kiln/kiln/server/internal/shells"
	"github.com/kiln/kiln/server/internal/store"
	"github.com/kiln/kiln/server/internal/upkeep"
)

// Server is a coordinator that listens.
type Server struct {
	config    Config
	listener  net.Listener
	store     *store.Store
	content   *content.Store
	tokens    *auth.Tokens
	farm      *farm.Farm
	catalog   *catalog.Catalog
	images    *images.Images
	intake    *intake.Intake
	secrets   *secrets.Vault
	results   *results.Reader
	histories *githistory.Broker
	shells    *shells.Shells
	keeper    *upkeep.Keeper
	releases  *releases.Manager
	guards    *guard.Guards
	grpc      *grpc.Server
	// httpListener is nil without --http.
	httpListener net.Listener
	sizes        fileSizes
	dashboard    *dashboard
}

const blobsDir = "blobs"

// Open opens the data directory and the port. At the first start it makes the CA and the admin's token.
// The caller must call Serve, which releases them.
func Open(ctx context.Context, config Config) (*Server, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{config: config}
	if upkeep.IsHalfRestored(config.DataDir) {
		return nil, misconfigured("a restore into %s did not finish; empty the directory, and restore again", config.DataDir)
	}
	if s.store, err = store.Open(config.DataDir); err != nil {
		return nil, err
	}
	if backup := s.store.UpgradedFrom; backup != "" {
		config.Log.Warn("the store was upgraded, and an older kiln will refuse it", zap.Uint64("format", store.FormatVersion), zap.String("backup", backup))
	}
	if s.listener, err = transport.Listen(ctx, config.Listen); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; give --listen another address", err), s.store.Close())
	}
	if err := s.wire(ctx); err != nil {
		if s.httpListener != nil {
			err = errors.Join(err, s.httpListener.Close())
		}
		return nil, errors.Join(err, s.listener.Close(), s.store.Close())
	}
	return s, nil
}

func (s *Server) wire(ctx context.Context) error {
	dir := s.config.DataDir
	ca, err := auth.OpenCA(dir)
	if err != nil {
		return err
	}
	security, err := s.security(ca)
	if err == nil {
		err = s.listenHTTP(ctx, security)
	}
	if err != nil {
		return err
	}
	blobs, err := blob.OpenStore(filepath.Join(dir, blobsDir), blob.Durable)
	if err != nil {
		return err
	}
	tokens, err := auth.OpenTokens(s.store, s.Address(), ca)
	if err != nil {
		return err
	}
	s.tokens, s.content = tokens, content.New(blobs, dir, s.config.Limits, disk.Floor(dir, s.config.MinFree), s.config.Log)
	if err := s.openImages(ctx); err != nil {
		return err
	} else if err := s.openFarm(); err != nil {
		return err
	}
	s.keeper = upkeep.NewKeeper(dir, s.store, blobs, s.images)
	gate := gate{tokens, s.farm.Record, s.config.Log, &denials{}}
	const largestButRecipe = 12 << 20
	s.grpc = grpc.NewServer(slices.Concat(transport.ServerOptions(), s.credentials(security),
		[]grpc.ServerOption{
			grpc.WaitForHandlers(true), grpc.MaxRecvMsgSize(largestButRecipe + int(s.config.Limits.GetRecipeBytes())),
			grpc.InTapHandle(gate.rejectUnauthenticated), grpc.UnaryInterceptor(gate.unary), grpc.StreamInterceptor(gate.stream),
		})...)
	if s.dashboard, err = newDashboard(s.config, tokens, ca, gate); err != nil {
		return err
	}
	s.register(s.grpc)
	s.register(s.dashboard.api)
	return s.ensureAdminToken(tokens)
}

func (s *Server) openImages(ctx context.Context) error {
	c := s.config
	registries, err := images.NewRegistries(c.Registries)
	if err != nil {
		return misconfigured("--registry: %v", err)
	}
	s.images, err = images.Open(ctx, images.Config{Store: s.store, Content: s.content, Registries: registries,
		MaxBytes: c.Limits.GetImageBytes(), Grace: c.Lease, Log: c.Log})
	return err
}

// openFarm loads the farm, and the parts that work through it.
func (s *Server) openFarm() (err error) {
	c, needs := s.config, &githistory.Needs{}
	if s.secrets, err = secrets.Open(s.store, c.DataDir); err != nil {
		return err
	}
	s.farm, err = farm.New(farm.Config{Store: s.store, Content: s.content, Tokens: s.tokens, Secrets: s.secrets, HistoryNeeds: needs, Limits: c.Limits, Lease: c.Lease, Log: c.Log})
	if err != nil {
		return err
	}
	s.catalog = &catalog.Catalog{Store: s.store, Limits: c.Limits}
	s.results = &results.Reader{Builds: s.farm, Store: s.store, Content: s.content}
	s.shells = &shells.Shells{Farm: s.farm, Store: s.store, Content: s.content, Tokens: s.tokens}
	s.intake = &intake.Intake{Queue: s.farm, Store: s.store, Content: s.content, Catalog: s.catalog, Images: s.images, Results: s.results,
		Secrets: s.secrets, HistoryNeeds: needs, Limits: c.Limits}
	s.releases, err = releases.New(releases.Config{Farm: s.farm, Intake: s.intake, Catalog: s.catalog, Store: s.store, Content: s.content,
		Log: c.Log, DataDir: c.DataDir, Address: s.Address(), RetryPause: c.Lease})
	if err != nil {
		return err
	}
	s.guards, err = guard.New(guard.Config{Farm: s.farm, Intake: s.intake, Catalog: s.catalog, Store: s.store, Content: s.content,
		Limits: c.Limits, Log: c.Log, DataDir: c.DataDir, PublicURL: c.PublicURL, ServesHTTP: s.httpListener != nil})
	if err != nil {
		return err
	}
	s.intake.Guards = s.guards
	s.histories = &githistory.Broker{Builds: s.farm, Store: s.store, Content: s.content, Needs: needs, ClientTimeout: c.Lease / 6, PackForGuard: s.guards.PackHistory}
	return nil
}

func (s *Server) register(on *grpc.Server) {
	kilnv1.RegisterFarmServiceServer(on, farmService{farm: s.farm, limits: s.config.Limits, shells: s.shells})
	kilnv1.RegisterBuildServiceServer(on, buildService{farm: s.farm, intake: s.intake, results: s.results, histories: s.histories, guards: s.guards})
	kilnv1.RegisterRecordServiceServer(on, recordService{results: s.results})
	kilnv1.RegisterBlobServiceServer(on, blobService{content: s.content})
	kilnv1.RegisterRecipeServiceServer(on, recipeService{catalog: s.catalog})
	kilnv1.RegisterReleaseServiceServer(on, releaseService{releases: s.releases})
	kilnv1.RegisterGuardServiceServer(on, guardService{guards: s.guards})
	kilnv1.RegisterSecretServiceServer(on, secretService{vault: s.secrets, guards: s.guards})
	kilnv1.RegisterNodeServiceServer(on, nodeService{farm: s.farm})
	kilnv1.RegisterLabServiceServer(on, labService{farm: s.farm})
	kilnv1.RegisterAgentServiceServer(on, agentService{farm: s.farm, shells: s.shells, histories: s.histories, store: s.store, images: s.images})
	kilnv1.RegisterImageServiceServer(on, imageService{farm: s.farm, store: s.store, images: s.images})
	kilnv1.RegisterPoolServiceServer(on, poolService{farm: s.farm})
	kilnv1.RegisterTokenServiceServer(on, tokenService{tokens: s.tokens})
	kilnv1.RegisterAdminServiceServer(on, adminService{server: s})
	kilnv1.RegisterShellServiceServer(on, shellService{shells: s.shells})
	kilnv1.RegisterDashboardServiceServer(on, dashboardService{dashboard: s.dashboard})
	grpc_health_v1.RegisterHealthServer(on, health.NewServer())
	reflection.Register(on)
}

func (s *Server) security(ca *auth.CA) (*tls.Config, error) {
	var site *tls.Certificate
	if s.config.TLSCert != "" || s.config.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(s.config.TLSCert, s.config.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key must name a certificate and its key, in PEM: %w", err)
		}
		site = &pair
	}
	advertised, _, _ := net.SplitHostPort(s.Address())
	hostname, _ := os.Hostname()
	hosts := []string{advertised, hostname, "localhost", "127.0.0.1", "::1"}
	return ca.ServerTLS(hosts, site, time.Now), nil
}

func (s *Server) credentials(security *tls.Config) []grpc.ServerOption {
	if transport.IsUnix(s.config.Listen) {
		return nil
	}
	// TLS has a buffer of its own, and gRPC's 32 KiB would be half of what an idle agent costs.
	const readBuffer = 2 << 10
	return []grpc.ServerOption{grpc.Creds(credentials.NewTLS(security)), grpc.ReadBufferSize(readBuffer)}
}

// Address is where tokens say that the coordinator is.
func (s *Server) Address() string {
	bound, isTCP := s.listener.Addr().(*net.TCPAddr)
	if s.config.Advertise != "" || !isTCP {
		return cmp.Or(s.config.Advertise, s.config.Listen)
	}
	host, _, _ := net.SplitHostPort(s.config.Listen)
	if bound.IP.IsUnspecified() {
		host, _ = os.Hostname()
	}
	return net.JoinHostPort(host, fmt.Sprint(bound.Port))
}

// ActiveBuilds returns how many builds are queued or running.
func (s *Server) ActiveBuilds() int { return s.farm.ActiveBuilds() }

// Guards returns how many guards there are.
func (s *Server) Guards() int { return s.guards.Count() }

// OpenShells returns how many shells are open.
func (s *Server) OpenShells() int { return s.shells.Count() }

// Serve answers calls until ctx ends. Running jobs go on, and are taken up at the next start.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { s.farm.Run(ctx) })
	background.Go(func() { s.farm.Pools.Run(ctx) })
	background.Go(func() { s.releases.Run(ctx) })
	background.Go(func() { s.guards.Run(ctx) })
	background.Go(func() { s.pruneLoop(ctx) })
	background.Go(func() { s.measureLoop(ctx) })
	background.Go(func() { s.serveHTTP(ctx) })
	background.Go(func() { s.dashboard.serve(ctx) })
	background.Go(func() {
		<-ctx.Done()
		// GracefulStop would wait for ever on agents' and followers' streams. Every caller can resume.
		s.grpc.Stop()
	})
	s.config.Log.Info("coordinator listening", zap.String("listen", s.config.Listen), zap.String("advertise", s.Address()),
		zap.String("admin_token", AdminTokenPath(s.config.DataDir)))
	err := s.grpc.Serve(s.listener)
	if errors.Is(err, grpc.ErrServerStopped) {
		err = nil
	}
	stop()
	background.Wait()
	s.images.Close()
	return errors.Join(err, s.store.Close())
}
