package disk

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const canSyncFileSystem = true

func syncFileSystem(member *os.File) error { return unix.Syncfs(int(member.Fd())) }

var networkFileSystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC:  "NFS",
	unix.CIFS_SUPER_MAGIC: "CIFS",
	unix.SMB2_SUPER_MAGIC: "SMB",
	unix.CEPH_SUPER_MAGIC: "CephFS",
	unix.AFS_SUPER_MAGIC:  "AFS",
	0x0bd00bd0:            "Lustre",
	0x47504653:            "GPFS",
	0x19830326:            "BeeGFS",
	0xaad7aaea:            "PanFS",
}

// NetworkFileSystem names the network file system that holds, or would hold, path.
// It returns "" for a local one.
func NetworkFileSystem(path string) string {
	var st unix.Statfs_t
	for unix.Statfs(path, &st) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return networkFileSystems[uint32(st.Type)]
}

// Free returns how many bytes an ordinary user can still write to the file system of path.
func Free(path string) uint64 {
	var st unix.Statfs_t
	_ = unix.Statfs(path, &st)              // A file system that does not answer counts as full.
	if st.Ffree < min(st.Files/100, 1000) { // So does one that is running out of inodes.
		return 0
	}
	return st.Bavail * uint64(st.Bsize)
}
