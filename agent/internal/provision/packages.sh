# Installs the packages in "$@" with the image's own package manager.
# Status 75 says that the package lists could not be fetched, which may work on another node.
has() { command -v "$1" >/dev/null 2>&1; }
if has apt-get; then
	apt-get update || exit 75
	apt-get install -y --no-install-recommends "$@" && apt-get clean
elif has dnf; then
	dnf -y makecache || exit 75
	dnf -y --setopt=install_weak_deps=0 --setopt=strict=1 install "$@" && dnf clean packages
elif has microdnf; then
	microdnf makecache || exit 75
	microdnf -y --setopt=install_weak_deps=0 install "$@" && microdnf clean all
elif has yum; then
	yum -y makecache || exit 75
	yum -y --setopt=skip_missing_names_on_install=0 install "$@" && yum clean packages
elif has zypper; then
	zypper --non-interactive refresh || exit 75
	zypper --non-interactive install --no-recommends "$@" && zypper clean
elif has apk; then
	apk update || exit 75
	apk add "$@"
else
	echo "error: the image has no apt, dnf, yum, zypper or apk; install the packages under provision" >&2
	exit 1
fi
