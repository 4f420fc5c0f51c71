package daemon

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/settings"
)

// The packaged files' examples are tried too, and their data must be where the unit lets a daemon write.
func TestThePackagedSettingsFitTheDaemonsAndTheirUnits(t *testing.T) {
	for _, daemon := range []*cobra.Command{ServerCommand(new(app.App)), AgentCommand(new(app.App))} {
		packaged, configErr := os.ReadFile("../../../../deploy/package/" + daemon.Name() + ".yaml")
		unit, unitErr := os.ReadFile("../../../../deploy/systemd/system/kiln-" + daemon.Name() + ".service")
		if configErr != nil || unitErr != nil {
			t.Fatal(configErr, unitErr)
		}
		path, flags := filepath.Join(t.TempDir(), "config.yaml"), daemon.Flags()
		uncommented := regexp.MustCompile(`(?m)^# ([a-z-]+: )`).ReplaceAll(packaged, []byte("$1"))
		for _, err := range []error{os.WriteFile(path, uncommented, 0o600), flags.Set("config", path), settings.Apply(flags)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		state := regexp.MustCompile(`(?m)^StateDirectory=(.*)`).FindSubmatch(unit)[1]
		if data := flags.Lookup("data").Value.String(); data != "/var/lib/"+string(state) {
			t.Errorf("the %s's data is in %s, and its unit's StateDirectory is %s", daemon.Name(), data, state)
		}
	}
}

func TestTheCoordinatorIsReadyOnceItsTokenIsThere(t *testing.T) {
	socket, data := fmt.Sprint("@kiln-test-", os.Getpid()), t.TempDir()
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", socket)
	ctx, stop := context.WithCancel(t.Context())
	command, ended := ServerCommand(new(app.App)), make(chan error)
	command.SetArgs([]string{"--data", data, "--listen", "127.0.0.1:0", "--log-level", "error"})
	go func() { ended <- command.ExecuteContext(ctx) }()

	message := make([]byte, 100)
	_ = systemd.SetReadDeadline(time.Now().Add(time.Minute))
	n, readErr := systemd.Read(message)
	_, tokenErr := os.Stat(filepath.Join(data, "admin.token"))
	stop()
	if err := <-ended; err != nil || string(message[:n]) != "READY=1" || tokenErr != nil {
		t.Errorf("got %q, %v; the token: %v; the coordinator: %v", message[:n], readErr, tokenErr, err)
	}
}
