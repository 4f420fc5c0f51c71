package privilege

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// User is someone other than root.
type User struct {
	UID, GID int
	Groups   []int
}

// ErrOnlyRoot says that this is a user namespace, as in a rootless container, which has no other user to become.
var ErrOnlyRoot = errors.New("this user namespace has no user but root")

// Choose returns the user with a name or number. With no name it returns the owner of dataDir.
// If that is root, it returns a dedicated user, because other services that run as nobody could read the agent's data.
func Choose(name, dataDir string) (User, error) {
	if name == "" && !hasOtherUsers() {
		return User{}, ErrOnlyRoot
	} else if owner := ownerOf(dataDir); name == "" && owner != 0 {
		name = strconv.Itoa(owner)
	} else if name == "" {
		name = unusedID(dataDir)
	}
	u, err := lookUp(name)
	if err == nil && u.UID == 0 {
		err = errors.New("jobs do not run as root; name another user")
	}
	return u, err
}

func hasOtherUsers() bool {
	ranges, err := os.ReadFile("/proc/self/uid_map") // Lines of INSIDE OUTSIDE COUNT.
	fields := strings.Fields(string(ranges))
	return err != nil || len(fields) != 3 || fields[2] != "1"
}

// unusedID is from the range that systemd keeps free of accounts, for services that need a user of their own.
func unusedID(dataDir string) string {
	const first, count = 61184, 4336
	for n := crc32.ChecksumIEEE([]byte(dataDir)); ; n++ {
		id := fmt.Sprint(first + n%count)
		if _, err := user.LookupId(id); err != nil {
			return id
		}
	}
}

func lookUp(name string) (User, error) {
	account, err := user.Lookup(name)
	if id, notANumber := strconv.Atoi(name); err != nil && notANumber == nil && id >= 0 {
		if account, err = user.LookupId(name); err != nil {
			return User{UID: id, GID: id}, nil //nolint:nilerr // A number needs no account.
		}
	} else if err != nil {
		return User{}, fmt.Errorf("/etc/passwd has no user %q; give the user's number", name)
	}
	var u User
	u.UID, _ = strconv.Atoi(account.Uid) // On Linux they are numbers.
	u.GID, _ = strconv.Atoi(account.Gid)
	groups, err := account.GroupIds()
	for _, group := range groups {
		id, _ := strconv.Atoi(group)
		u.Groups = append(u.Groups, id)
	}
	return u, err
}
