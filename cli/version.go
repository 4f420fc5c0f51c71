package cli

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/internal/buildinfo"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func versionCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print kiln's version",
		Example: "  kiln version",
		Args:    cmdline.Takes(),
		RunE: a.Run(func(_ context.Context, a *app.App, _ []string) error {
			v := struct {
				Version  string `json:"version"`
				Protocol int    `json:"protocol"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{buildinfo.Version(), kilnv1.Protocol, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return app.Output(a, v, func() { a.Out.Linef("kiln %s (protocol %d, %s, %s)", v.Version, v.Protocol, v.Go, v.Platform) })
		}),
	}
}
