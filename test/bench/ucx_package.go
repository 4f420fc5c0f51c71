//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"
)

// afterPackage installs a new package before each of kiln's builds, and removes it afterwards.
func (u *ucx) afterPackage(ctx context.Context) (row, error) {
	if _, err := exec.LookPath("dpkg-deb"); err != nil || os.Geteuid() != 0 {
		return row{}, leftOut("installing a package takes root and dpkg")
	}
	times, err := interleave(ctx, u.runs, func(ctx context.Context) (took time.Duration, err error) {
		name := "kiln-bench-" + strings.ToLower(rand.Text())
		// An interrupt must neither stop dpkg halfway nor leave the package on the machine.
		uninterrupted := context.WithoutCancel(ctx)
		if _, err = (shell{dir: u.dir}).run(uninterrupted, "sh", "-ec", installPackage, "sh", name); err == nil {
			took, err = u.editAndBuild(ctx)
		}
		_, purgeErr := shell{}.run(uninterrupted, "dpkg", "--purge", name)
		return took, errors.Join(err, purgeErr)
	}, u.editAndMakeByHand)
	if err != nil {
		return row{}, err
	}
	return atMost(rowPackage, times[0], "by hand", times[1], 1.2), nil
}

// installPackage builds and installs the package $1, which holds one shared library. As with any library's package,
// the trigger has dpkg run ldconfig, so /etc/ld.so.cache changes too.
const installPackage = `umask 022
mkdir -p "$1/DEBIAN" "$1/usr/lib"
echo 'int kiln_bench_unused;' | cc -shared -fPIC -Wl,-soname,"lib$1.so.1" -o "$1/usr/lib/lib$1.so.1" -x c -
echo 'activate-noawait ldconfig' >"$1/DEBIAN/triggers"
cat >"$1/DEBIAN/control" <<END
Package: $1
Version: 1
Architecture: $(dpkg --print-architecture)
Maintainer: kiln's benchmark <dev@example.com>
Description: A library that nothing uses
END
dpkg-deb --build "$1"
dpkg --install "$1.deb"
grep -qF "lib$1.so.1" /etc/ld.so.cache`
