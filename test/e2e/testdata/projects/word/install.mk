install: all
	install -D app $(DESTDIR)$(PREFIX)/bin/app
