package releases

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// longName fits no plain tar header.
var longName = strings.Repeat("n", 120) + " é"

// packed makes one tree, with these permissions and this date on its files, and returns its tarball.
func packed(t *testing.T, permitted os.FileMode, touched time.Time) []byte {
	t.Helper()
	dir := t.TempDir()
	err := errors.Join(os.Mkdir(dir+"/bin", 0o777&permitted), os.WriteFile(dir+"/bin/app", []byte("run"), 0o777&permitted),
		os.WriteFile(dir+"/"+longName, []byte("read"), 0o666&permitted), os.Symlink("bin/app", dir+"/app"), os.Chtimes(dir+"/bin/app", touched, touched))
	snapshot, scanErr := scan(t.Context(), dir)
	if err = errors.Join(err, scanErr); err != nil {
		t.Fatal(err)
	}
	var tarball bytes.Buffer
	if err := writeTarball(t.Context(), &tarball, snapshot, snapshot.Root, "top", time.Unix(1000, 0)); err != nil {
		t.Fatal(err)
	}
	return tarball.Bytes()
}

func TestATarballDependsOnItsFilesAlone(t *testing.T) {
	if !bytes.Equal(packed(t, 0o700, time.Unix(5, 0)), packed(t, 0o775, time.Now())) {
		t.Error("permissions or dates have changed the bytes")
	}
}

func TestATarballIsSortedAndBelongsToNobodyInParticular(t *testing.T) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed(t, 0o700, time.Now())))
	if err != nil || unzipped.Name != "" || !unzipped.ModTime.IsZero() {
		t.Fatalf("gzip's header: %+v, %v", unzipped, err)
	}
	var got []string
	archive := tar.NewReader(unzipped)
	for h, err := archive.Next(); !errors.Is(err, io.EOF); h, err = archive.Next() {
		content, readErr := io.ReadAll(archive)
		if err = errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		} else if h.Uid != 0 || h.Gid != 0 || h.Uname+h.Gname != "" || h.ModTime.Unix() != 1000 {
			t.Errorf("got %+v", h)
		}
		got = append(got, fmt.Sprintf("%s %o %s%s", h.Name, h.Mode, h.Linkname, content))
	}
	if want := []string{"top/ 755 ", "top/app 777 bin/app", "top/bin/ 755 ", "top/bin/app 755 run", "top/" + longName + " 644 read"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFileNamesSurviveABrowserAndAShell(t *testing.T) {
	for job, want := range map[string]string{"x86+cuda-12.4": "x86+cuda-12.4", "t+cuda->=13": "t+cuda-ge13", "t+gcc->5, <9": "t+gcc-gt5_lt9", "t+cuda-*": "t+cuda-any"} {
		if got := portableName(job); got != want {
			t.Errorf("%s: got %s, want %s", job, got, want)
		}
	}
}
