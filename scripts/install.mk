# Man pages, installation and packages. The work is in scripts, which get paths through the
# environment so that any character may be in them.

.PHONY: install uninstall dist deb install-check

PREFIX ?= /usr/local
MAN_PAGES := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.scd))
LIBEXEC = $(notdir $(filter $(BUILD)/libexec/%,$(PRODUCTS)))
PACKAGING = BUILD='$(BUILD)' VERSION='$(VERSION)' LIBEXEC='$(LIBEXEC)' \
	SIMULATOR_ABSENCE='$(SIMULATOR_ABSENCE)'

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

ifneq ($(shell command -v scdoc),)
all: $(MAN_PAGES)
endif

$(BUILD)/man/%.1: docs/man/%.1.scd $(BUILD)/% scripts/manpage scripts/source-date
	@mkdir -p $(@D)
	$(call quiet,MAN) scripts/manpage $< $(BUILD)/$* >$@

# So that the build has the layout of an installation.
all: $(BUILD)/include/memrec.h
$(BUILD)/include/memrec.h: include/memrec.h
	$(call quiet,CP) install -D -m 644 $< $@

install: all
	@$(PACKAGING) scripts/install

uninstall:
	@$(PACKAGING) scripts/install --remove

dist:
	@$(PACKAGING) scripts/dist

deb: all
	@$(PACKAGING) scripts/deb

install-check:
	+@$(PACKAGING) scripts/install-check
