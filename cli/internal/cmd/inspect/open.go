package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type openOptions struct {
	direct, print bool
	port          uint16
}

// openedLink is kiln open in JSON.
type openedLink struct {
	URL    string `json:"url"`
	Tunnel bool   `json:"tunnel"`
}

// OpenCommand is 'kiln open'.
func OpenCommand(a *app.App) *cobra.Command {
	var o openOptions
	command := &cobra.Command{
		Use:   "open [ID]",
		Short: "Open the dashboard, or a build, in the browser",
		Long: `Sign the browser in as you, with a link that works once, within two minutes. $BROWSER names the browser.

If this machine reaches the coordinator's --http port and trusts its certificate, the link leads there. Otherwise, as behind
a jump host or for the local farm, kiln serves the dashboard on a loopback port, through its own connection, until Ctrl-C.`,
		Example: "  kiln open\n  kiln open 42\n  kiln open --print --port 8080",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error { return runOpen(ctx, a, "/", o) })(command, args)
		}
		return a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error {
			if _, err := a.Farm.Build(ctx, id); err != nil {
				return err
			}
			return runOpen(ctx, a, fmt.Sprint("/builds/", id), o)
		})(command, args)
	}
	command.Flags().BoolVar(&o.direct, "direct", false, "link to the --http port, even if its certificate is not trusted")
	command.Flags().BoolVar(&o.print, "print", false, "only print the link")
	command.Flags().Uint16Var(&o.port, "port", 0, "serve the dashboard on this loopback `PORT`")
	command.MarkFlagsMutuallyExclusive("direct", "port")
	return command
}

func runOpen(ctx context.Context, a *app.App, page string, o openOptions) error {
	signIn, err := a.Farm.CreateSignIn(ctx, &kilnv1.CreateSignInRequest{})
	if err != nil {
		return err
	}
	path := "/signin?" + url.Values{"code": {signIn.GetCode()}, "next": {page}}.Encode()
	if public := signIn.GetPublicUrl(); o.direct && public == "" {
		return errors.New("the coordinator runs without --http; leave out --direct")
	} else if o.direct || o.port == 0 && reaches(ctx, a, public) {
		return offerLink(ctx, a, openedLink{URL: public + path}, o)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", o.port))
	if err != nil {
		return fmt.Errorf("%w; give --port another", err)
	}
	defer listener.Close()
	if err := offerLink(ctx, a, openedLink{URL: "http://" + listener.Addr().String() + path, Tunnel: true}, o); err != nil {
		return err
	}
	a.Status.Linef("Serving the dashboard on %s until Ctrl-C.", listener.Addr())
	if transport.IsUnix(a.Farm.Address) {
		go keepLocalFarm(ctx)
	}
	if err := a.Farm.ServeDashboard(ctx, listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// reaches reports whether a browser here would get to the dashboard at its own address, with no warning.
func reaches(ctx context.Context, a *app.App, public string) bool {
	address, err := url.Parse(public)
	coordinator, _, _ := net.SplitHostPort(a.Farm.Address)
	if login, _ := app.CurrentLogin(); err != nil || public == "" || login.JumpHost != "" || isLoopback(address.Hostname()) && !isLoopback(coordinator) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, public+"/signin", nil)
	if err != nil {
		return false
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func offerLink(ctx context.Context, a *app.App, link openedLink, o openOptions) error {
	if browser := browserCommand(); browser != "" && !o.print && !a.JSON {
		// The browser outlives this command, and a text browser would fight it for the terminal.
		if err := exec.CommandContext(context.WithoutCancel(ctx), browser, link.URL).Start(); err != nil {
			a.Status.Linef("Cannot start a browser (%v); open this link yourself.", err)
		}
	}
	return app.Output(a, link, func() { a.Out.Linef("%s", link.URL) })
}

func browserCommand() string {
	var usual string
	if runtime.GOOS == "darwin" {
		usual = "open"
	} else if os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "" {
		usual = "xdg-open"
	}
	return cmp.Or(os.Getenv("BROWSER"), usual)
}

// keepLocalFarm keeps the local farm from exiting as idle, until ctx ends.
func keepLocalFarm(ctx context.Context) {
	local, err := app.LocalFarm()
	for ticks := time.Tick(10 * time.Second); err == nil; {
		select {
		case <-ticks:
			local.Touch()
		case <-ctx.Done():
			return
		}
	}
}
