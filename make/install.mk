# Installing, the source package, and the checks of what users build on. docs/building.md explains them.

PREFIX ?= /usr/local

.PHONY: install dist install-check examples-check

# The program is linked once more, to look for the unpacked libraries beside itself.
$(BUILD)/install/bricks: private search_path = -L$(DEPS)/$1 -Wl,-rpath-link,$(DEPS)/$1 -Wl,-rpath,'$$ORIGIN'
$(BUILD)/install/bricks: $(COMMAND_MAIN) $(BUILD)/libbricks-cli.a $(BUILD)/libbricks.a
	$(link)

# Through the environment, where spaces and quotes need no care.
install: private export BRICKS_DESTINATION = $(DESTDIR)$(PREFIX)
install: private export BRICKS_COMPILE_FLAGS = $(CPPFLAGS)
install: private export BRICKS_LINK_FLAGS = $(LDFLAGS) $(LIBRARIES)
install: $(BUILD)/install/bricks
	@scripts/install.sh $(BUILD) $(DEPS) $(LIBRARY_FOLDERS) cli

# The last commit's sources. COMMIT tells a build from them which commit that was.
dist:
	@commit=$$(git rev-parse --short=12 HEAD) && mkdir -p $(BUILD) && echo $$commit > $(BUILD)/COMMIT && \
	  git archive --prefix=bricks-$$commit/ --add-file=$(BUILD)/COMMIT -o $(BUILD)/bricks-$$commit.tar.gz HEAD && \
	  echo "Wrote $(BUILD)/bricks-$$commit.tar.gz"

install-check: $(BUILD)/bricks
	+@scripts/install-check.sh $(BUILD) $(DEPS)

examples-check: $(BUILD)/bricks examples
	@scripts/examples-check.sh $(BUILD)
