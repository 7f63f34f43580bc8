# make install, uninstall and deb.

PREFIX ?= /usr/local
PACKAGE := user/package
ROOT = $(DESTDIR)$(PREFIX)

# SOURCE:PLACE.
PROGRAMS = $(OUT)/funcstat:bin/funcstat $(OUT)/libfuncstat.so.1:lib/libfuncstat.so.1
FILES = $(OUT)/libfuncstat.a:lib/libfuncstat.a include/funcstat.h:include/funcstat.h \
	$(PACKAGE)/completion.bash:share/bash-completion/completions/funcstat \
	$(PACKAGE)/completion.zsh:share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_funcstat \
	$(foreach file,$(JAVA_FILES),$(file):lib/funcstat/$(notdir $(file))) \
	$(foreach file,README.md LICENSE $(wildcard docs/*.md docs/*.png),$(file):share/doc/funcstat/$(file))
TEMPLATES = $(PACKAGE)/funcstat.pc:lib/pkgconfig/funcstat.pc docs/funcstat.1:share/man/man1/funcstat.1 \
	$(PACKAGE)/funcstat.service:lib/systemd/system/funcstat.service

source_of = $(firstword $(subst :, ,$1))
place_of = '$(ROOT)/$(lastword $(subst :, ,$1))'

define copy
	install -D -m $1 $(call source_of,$2) $(call place_of,$2)

endef

.PHONY: install uninstall deb

install: all
	$(foreach file,$(PROGRAMS),$(call copy,755,$(file)))
	$(foreach file,$(FILES) $(TEMPLATES),$(call copy,644,$(file)))
	sed -i 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' $(foreach file,$(TEMPLATES),$(call place_of,$(file)))
	$(PACKAGE)/man_options.sh $(OUT)/funcstat | sed -i -e '/^@OPTIONS@/{r /dev/stdin' -e 'd}' '$(ROOT)/share/man/man1/funcstat.1'
	ln -sf libfuncstat.so.1 '$(ROOT)/lib/libfuncstat.so'

uninstall:
	rm -f $(foreach file,$(PROGRAMS) $(FILES) $(TEMPLATES) :lib/libfuncstat.so,$(call place_of,$(file)))
	rmdir '$(ROOT)'/share/doc/funcstat/docs '$(ROOT)'/share/doc/funcstat '$(ROOT)'/lib/funcstat 2>/dev/null || true

DEB := $(abspath $(OUT))/deb
DEB_FILE = $(OUT)/funcstat_$(VERSION)_$(DEB_ARCH).deb
DEB_ARCH = $(shell dpkg --print-architecture)

deb: all
	rm -rf $(DEB) && mkdir -p $(DEB)/debian && touch $(DEB)/debian/control
	umask 022 && mkdir -p $(DEB)/root/DEBIAN && $(MAKE) install PREFIX=/usr DESTDIR=$(DEB)/root
	strip --strip-debug $(DEB)/root/usr/bin/funcstat $(DEB)/root/usr/lib/libfuncstat.so.1
	gzip -9n $(DEB)/root/usr/share/man/man1/funcstat.1
	echo 'activate-noawait ldconfig' >$(DEB)/root/DEBIAN/triggers
	needs=$$(cd $(DEB) && dpkg-shlibdeps -O root/usr/bin/funcstat) && \
		sed "s/@VERSION@/$(VERSION)/; s/@ARCH@/$(DEB_ARCH)/; s/@NEEDS@/$${needs#*=}/" \
		$(PACKAGE)/control >$(DEB)/root/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB)/root $(DEB_FILE)
