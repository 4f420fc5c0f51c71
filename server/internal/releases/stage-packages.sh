# Copies what the packages in this directory have installed into DESTDIR, where the audit reads it. Debug files load nothing.
shopt -s nullglob
{
	for file in ./*.deb; do dpkg -L "$(dpkg-deb -f "$file" Package)"; done
	for file in ./*.rpm; do [[ $file = *src.rpm ]] || rpm -qlp "$file"; done
} | while IFS= read -r path; do
	case $path in
	/usr/lib/debug/* | /usr/lib/.build-id/* | [!/]*) ;;
	*) if [ -f "$path" ] && [ -r "$path" ]; then cp -P --parents "$path" "$DESTDIR"; fi ;;
	esac
done
