# The long checks of docs/checks.md. Their helpers are in checks/.

.PHONY: stress-check reader-check fuzz sanitize sanitize-address sanitize-thread
CODE_FOLDERS += checks

# ---- Kills, full disks, thread counts and ten wraps of the replay ----

stress-check: all $(BUILD)/checks/full_disk.so
	$(BUILD)/tests -ts=stress --no-skip $(ARGS)

$(BUILD)/checks/full_disk.so: checks/full_disk.cpp
	@mkdir -p $(@D)
	@$(CXX) $(LANGUAGE_FLAGS) $(WERROR) -shared -fPIC $< -ldl -o $@

# ---- Stock TensorBoard, NumPy and safetensors read a run folder ----

reader-check: $(BUILD)/bricks $(BUILD)/checks/readers/ready
	$(BUILD)/checks/readers/bin/python checks/readers.py $(BUILD)/bricks

$(BUILD)/checks/readers/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q numpy safetensors tensorboard
	@touch $@

# ---- libFuzzer on the parsers that are our own. What it learns, and any input that fails, stay in the build folder ----

FUZZ_SECONDS ?= 60
FUZZ_CXX ?= clang++
FUZZ_FLAGS := -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzzed = $(patsubst %.cpp,$(BUILD)/fuzz/obj/%.o,checks/fuzz_$1.cpp tensor/array.cpp tensor/io/files.cpp $2)

$(BUILD)/fuzz/obj/%.o: %.cpp | $(DEPS)/ready
	@echo "compile $<"
	@mkdir -p $(@D)
	@$(CCACHE) $(FUZZ_CXX) $(LANGUAGE_FLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@
-include $(call find_files,$(BUILD)/fuzz/obj,*.d)

FUZZERS := npy safetensors tokenizer
$(BUILD)/fuzz/npy: $(call fuzzed,npy,$(addprefix tensor/io/,npy.cpp npz.cpp machine.cpp))
$(BUILD)/fuzz/safetensors: $(call fuzzed,safetensors,$(addprefix tensor/io/,npy.cpp safetensors.cpp machine.cpp))
$(BUILD)/fuzz/tokenizer: $(call fuzzed,tokenizer,pretrained/tokenizer.cpp pretrained/unicode.cpp)
$(FUZZERS:%=$(BUILD)/fuzz/%): private CXX := $(FUZZ_CXX) $(FUZZ_FLAGS)
$(FUZZERS:%=$(BUILD)/fuzz/%):
	$(link)

.PHONY: $(FUZZERS:%=fuzz-%)
fuzz: $(FUZZERS:%=fuzz-%)
$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
	  -artifact_prefix=$<- $<.corpus checks/seeds/$* $(FUZZ_OPTIONS)
fuzz-tokenizer: FUZZ_OPTIONS := -max_len=512

# ---- The test suite under sanitizers, each in a build folder of its own ----

# MuJoCo's header takes __SANITIZE_ADDRESS__ to mean that MuJoCo itself was built so.
SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all -U__SANITIZE_ADDRESS__
SANITIZE_thread := -fsanitize=thread

# Without TZ, glibc reloads the time zone for every zip entry, under a lock that the thread sanitizer cannot see.
# A finding in a command that a test starts must not look like the status 1 that the test may expect.
sanitize: sanitize-address sanitize-thread
sanitize-address sanitize-thread: sanitize-%:
	+TZ=UTC ASAN_OPTIONS=exitcode=66 UBSAN_OPTIONS=exitcode=66 \
	  TSAN_OPTIONS='halt_on_error=1 suppressions="$(CURDIR)/checks/thread.supp"' \
	  $(MAKE) test SANITIZE=$* BUILD=$(BUILD)/sanitize-$* DEPS=$(DEPS) WERROR=

# Only the engine and the simulator's side run for long enough to repay optimising.
ifdef SANITIZE
override CXXFLAGS += -g1 $(SANITIZE_$(SANITIZE))
OPTIMISE := -O0
$(BUILD)/obj/tensor/%.o $(BUILD)/obj/envs/%.o: private OPTIMISE := -O1
$(BUILD)/obj/tensor/cuda/%.o $(BUILD)/obj/tensor/io/%.o: private OPTIMISE := -O0
endif
