# Installs the packages in this directory, with what they say that they need. It asks a mirror only if the image lacks some of that.
has() { command -v "$1" >/dev/null 2>&1; }
refuse() { echo "error: $1; make each kind of package in an image of its own distribution" >&2; exit 1; }
set -- ./*.deb
if [ -e "$1" ]; then
	has apt-get || refuse "the image has no apt to install $1"
	apt-get install -y --no-install-recommends --allow-downgrades "$@" >/dev/null 2>&1 ||
		{ apt-get update && apt-get install -y --no-install-recommends --allow-downgrades "$@"; } || exit
fi
set --
for file in ./*.rpm; do
	case $file in *src.rpm | './*.rpm') ;; *) set -- "$@" "$file" ;; esac
done
if [ $# = 0 ]; then :
elif has apt-get || ! has rpm; then refuse "the image does not keep its packages with rpm, so it cannot install $1"
elif rpm -U --oldpackage "$@" 2>/dev/null; then :
elif has dnf; then dnf -y --setopt=install_weak_deps=0 install "$@"
elif has yum; then yum -y install "$@"
elif has zypper; then zypper --non-interactive install --no-recommends --allow-unsigned-rpm "$@"
else rpm -U --oldpackage "$@"
fi
