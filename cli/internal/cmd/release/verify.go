package release

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/disk"
)

// VerifyCommand is 'kiln verify'.
func VerifyCommand(a *app.App) *cobra.Command {
	var keyPath string
	command := &cobra.Command{
		Use:   "verify {DIR | FILE...} --key FILE",
		Short: "Check a downloaded release against its signed provenance",
		Long: `Check that a release is, byte for byte, what the holder of a key has signed, and say how it was built. It needs no farm.
A DIR must hold all of the release. A FILE needs only the release's ` + attest.Extension + ` beside it.`,
		Example: "  kiln verify ucx-1.18.0 --key farm.pub\n  kiln verify out/ucx-1.18.0-power9.tar.gz --key farm.pub",
		Args: func(command *cobra.Command, args []string) error {
			return cmdline.Takes("DIR or FILE")(command, args[:min(len(args), 1)])
		},
		RunE: a.Run(func(ctx context.Context, a *app.App, args []string) error { return runVerify(ctx, a, keyPath, args) }),
	}
	command.Flags().StringVar(&keyPath, "key", "", "trust the public key in `FILE`, as 'kiln release key' prints it")
	_ = command.MarkFlagRequired("key")
	return command
}

func runVerify(ctx context.Context, a *app.App, keyPath string, paths []string) error {
	key, err := readPublicKey(keyPath)
	if err != nil {
		return exit.Usagef("--key: %w; 'kiln release key' prints a farm's", err)
	}
	dir, only, err := releaseFilesAt(paths)
	if err != nil {
		return err
	}
	verdict, err := attest.Verify(ctx, key, dir, only...)
	if err != nil {
		return err
	}
	err = app.Output(a, view.OfVerdict(verdict, key), func() { view.VerificationReport(a.Out, verdict, key) })
	if !verdict.Passed() {
		return cmp.Or(err, error(exit.Failed))
	}
	return err
}

func readPublicKey(path string) (attest.PublicKey, error) {
	const largest = 64 << 10
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largest))
	if err != nil {
		return nil, err
	}
	return attest.ParsePublicKey(text)
}

// releaseFilesAt returns no names for a whole directory.
func releaseFilesAt(paths []string) (dir string, names []string, err error) {
	if len(paths) == 1 && disk.IsDir(paths[0]) {
		return paths[0], nil, nil
	}
	dir = filepath.Dir(paths[0])
	for _, path := range paths {
		if !disk.Exists(path) {
			return "", nil, exit.Usagef("%q does not exist; 'kiln release get' downloads a release", path)
		} else if disk.IsDir(path) || filepath.Dir(path) != dir {
			return "", nil, exit.Usagef("name one directory, or files that lie in one")
		}
		names = append(names, filepath.Base(path))
	}
	return dir, names, nil
}
