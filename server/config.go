package server

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// DefaultLease is how long an agent may be silent, unless Config says otherwise.
const DefaultLease = time.Minute

// Config sets a coordinator up. Only DataDir and Listen are required.
type Config struct {
	DataDir string
	// Listen is HOST:PORT, or unix:PATH for a socket without TLS.
	Listen string
	// Advertise is the HOST:PORT that goes into tokens.
	Advertise string
	// HTTP is the HOST:PORT of the dashboard, the metrics and webhooks, or empty for none.
	HTTP string
	// PublicURL is where people reach that, if not at its own address.
	PublicURL string
	// TLSCert and TLSKey are the site's certificate, for callers that do not pin the coordinator's CA.
	TLSCert, TLSKey string
	// AdminUser is the user of the first token.
	AdminUser string
	// Lease is how long an agent may be silent before its jobs go elsewhere.
	Lease time.Duration
	// Registries are those that images may come from, beside the well-known public ones: HOST[:PORT], or http://HOST[:PORT] for one without TLS.
	Registries []string
	// Limits that are zero are those of DefaultLimits.
	Limits    *kilnv1.Limits
	Retention Retention
	// MinFree is the room on disk below which builds, logs and outputs are refused. By default it is 2 GiB, or a twentieth of a small disk.
	MinFree int64
	Log     *zap.Logger
}

// DefaultLimits returns the limits of a coordinator that sets none.
func DefaultLimits() *kilnv1.Limits {
	return &kilnv1.Limits{
		RecipeBytes: recipe.DefaultMaxBytes, JobsPerBuild: recipe.DefaultMaxJobs, QueuedBuildsPerUser: 10_000, LogBytes: 1 << 30,
		TreeFiles: tree.DefaultLimit.Files, TreeBytes: tree.DefaultLimit.Bytes, TreeDepth: int32(tree.DefaultLimit.Depth),
		ReservationsPerUser: 10, ReservationSeconds: 7 * 24 * 60 * 60, ImageBytes: 20 << 30,
	}
}

// ConfigError says that a setting is wrong.
type ConfigError struct{ message string }

func (e *ConfigError) Error() string { return e.message }

func misconfigured(format string, args ...any) error {
	return &ConfigError{fmt.Sprintf(format, args...)}
}

func (c Config) withDefaults() (Config, error) {
	limits := DefaultLimits()
	proto.Merge(limits, c.Limits)
	c.Limits, c.Lease, c.Log = limits, cmp.Or(c.Lease, DefaultLease), cmp.Or(c.Log, zap.NewNop())
	if c.DataDir == "" || c.Listen == "" {
		return c, misconfigured("a coordinator needs a data directory and an address to listen on")
	}
	if min(limits.GetRecipeBytes(), limits.GetTreeFiles(), limits.GetTreeBytes(), limits.GetReservationSeconds(), limits.GetImageBytes()) < 0 ||
		slices.Min(slices.AppendSeq([]int32{limits.GetJobsPerBuild(), limits.GetTreeDepth(), limits.GetQueuedBuildsPerUser(),
			limits.GetRunningJobsPerUser(), limits.GetReservationsPerUser()}, maps.Values(limits.GetRunningJobsOfUser()))) < 0 {
		return c, misconfigured("a limit cannot be negative")
	}
	if r := c.Retention; min(r.Builds, r.Logs, r.Sources, r.Artifacts, r.Images) < 0 || min(r.BuildCount, r.LogBytes, r.BlobBytes, r.ImageBytes, c.MinFree) < 0 {
		return c, misconfigured("what to keep cannot be negative")
	}
	if limits.GetLogBytes() < 4<<10 {
		return c, misconfigured("--max-log-size takes at least 4KiB")
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil && !transport.IsUnix(c.Listen) {
		return c, misconfigured("--listen must be HOST:PORT or :PORT, not %q", c.Listen)
	}
	if c.Lease < 100*time.Millisecond {
		return c, misconfigured("a lease of %v is too short for any agent to keep; give --lease seconds or minutes", c.Lease)
	}
	if _, _, err := net.SplitHostPort(c.Advertise); err != nil && c.Advertise != "" {
		return c, misconfigured("--advertise must be HOST:PORT, not %q", c.Advertise)
	}
	return c, c.checkHTTP()
}

func (c Config) checkHTTP() error {
	if _, _, err := net.SplitHostPort(c.HTTP); err != nil && c.HTTP != "" {
		return misconfigured("--http must be HOST:PORT or :PORT, not %q", c.HTTP)
	}
	u, err := url.Parse(c.PublicURL)
	if c.PublicURL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || len(u.Path) > 1) {
		return misconfigured("--public-url must be like https://HOST or https://HOST:PORT, with no path, not %q", c.PublicURL)
	}
	return nil
}
