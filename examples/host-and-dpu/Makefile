PREFIX ?= /usr/local
CFLAGS ?= -O2 -g -Wall

checksum: checksum.c

install: checksum
	install -D -t $(DESTDIR)$(PREFIX)/bin checksum
