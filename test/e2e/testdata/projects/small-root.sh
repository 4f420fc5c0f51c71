# Usage: sh -e small-root.sh DIR
# Adds this machine's bash and cat to DIR, and saves that as the OCI archive DIR.tar.
mkdir -p "$1"
for program in bash cat; do
	cp -L --parents -t "$1" /bin/$program $(ldd /bin/$program | grep -o '/[^ ]*')
done
ln -sf bash "$1/bin/sh"
tar -C "$1" -cf "$1.layer" .
skopeo copy --insecure-policy --quiet "tarball:$1.layer" "oci-archive:$1.tar"
