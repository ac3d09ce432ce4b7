# The page's markup, style and scripts are compiled into memrep.

PAGE_FILES := $(sort $(wildcard report/html/web/*))

$(BUILD)/builtin_page.c: scripts/embed $(PAGE_FILES) report/html/web
	$(call quiet,GEN) scripts/embed report/html/page.h 'page_file builtin_page' \
		report/html/web $(PAGE_FILES) >$@

$(BUILD)/obj/builtin_page.o: $(BUILD)/builtin_page.c report/html/page.h
	@mkdir -p $(@D)
	$(call quiet,CC) $(COMPILE) -c $< -o $@

$(BUILD)/libmem.a: $(BUILD)/obj/builtin_page.o
