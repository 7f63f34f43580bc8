# make install, uninstall and deb.

PREFIX ?= /usr/local
PACKAGE := user/package
ROOT = $(DESTDIR)$(PREFIX)

# SOURCE:PLACE. Java's files go only if `make java` has built them.
PROGRAMS = $(OUT)/funcstat:bin/funcstat $(OUT)/libfuncstat.so.1:lib/libfuncstat.so.1
FILES = $(OUT)/libfuncstat.a:lib/libfuncstat.a include/funcstat.h:include/funcstat.h \
	$(foreach file,$(JAVA_FILES),$(file):lib/funcstat/$(notdir $(file))) \
	$(foreach file,README.md LICENSE $(wildcard docs/*.md),$(file):share/doc/funcstat/$(file))
TEMPLATES = $(PACKAGE)/funcstat.pc:lib/pkgconfig/funcstat.pc

source_of = $(firstword $(subst :, ,$1))
place_of = '$(ROOT)/$(lastword $(subst :, ,$1))'

define copy
	$(if $(filter $(JAVA_FILES),$(call source_of,$2)),test ! -e $(call source_of,$2) || )install -D -m $1 $(call source_of,$2) $(call place_of,$2)

endef

.PHONY: install uninstall

install: all
	$(foreach file,$(PROGRAMS),$(call copy,755,$(file)))
	$(foreach file,$(FILES) $(TEMPLATES),$(call copy,644,$(file)))
	sed -i 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' $(foreach file,$(TEMPLATES),$(call place_of,$(file)))
	ln -sf libfuncstat.so.1 '$(ROOT)/lib/libfuncstat.so'

uninstall:
	rm -f $(foreach file,$(PROGRAMS) $(FILES) $(TEMPLATES) :lib/libfuncstat.so,$(call place_of,$(file)))
	-rmdir '$(ROOT)'/share/doc/funcstat/docs '$(ROOT)'/share/doc/funcstat '$(ROOT)'/lib/funcstat 2>/dev/null
