# One file that can be copied to a server. Debian has no static Zydis, so its source is compiled.

STATIC := $(OUT)/static
ZYDIS ?= .cache/zydis

.PHONY: static
static: $(STATIC)/funcstat

.cache/zydis: | $(filter deps,$(MAKECMDGOALS))
	@tests/vm/fetch.sh .cache zydis

$(STATIC)/zydis.o: | $(ZYDIS)
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) -O2 -r -nostdlib -DZYDIS_STATIC_BUILD -I$(ZYDIS)/include -I$(ZYDIS)/src -o $@ \
		$(addprefix $(ZYDIS)/src/,Decoder.c DecoderData.c Register.c SharedData.c Mnemonic.c MetaInfo.c)

$(STATIC)/known_work.o: user/cli/known_work.S $(STATIC)/known-work
	$(CC) -Wa,-I$(STATIC) -c -o $@ $<

# The linker warns of each function of glibc that could load a module.
$(STATIC)/funcstat: $(filter-out %/known_work.S.o,$(OBJECTS)) $(STATIC)/known_work.o user/package/no_libraries.c \
		$(if $(filter x86,$(ARCH)),$(STATIC)/zydis.o)
	$(call SAY,LINK)
	$(CC) -static -s $(LDFLAGS) -o $@ $^ $(SMALL_LIBS) -lbpf -ldw -lelf -lz -llzma -lbz2 \
		$(if $(filter /%,$(shell $(CC) -print-file-name=libzstd.a)),-lzstd) -lm -pthread \
		$(WRAPS),--wrap=dlopen,--wrap=dlerror 2>$@.log || { cat $@.log; exit 1; }
