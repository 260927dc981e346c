# `make` builds build/bricks and build/tests. docs/building.md explains every target and option.

# Conda's compilers export a BUILD of their own, and CXXFLAGS that would undo ARCH and the loops' -O3.
BUILD := build
override CXXFLAGS := $(filter-out -march=nocona -mtune=haswell -O2,$(CXXFLAGS))
DEPS ?= build/deps
ARCH ?= native
WERROR ?= -Werror
CCACHE ?= $(shell command -v ccache)
JOBS ?= $(shell nproc)
MAKEFLAGS += -j$(JOBS) --no-builtin-rules

# ---- Sources, found by folder ----

LIBRARY_FOLDERS := tensor autograd nn pretrained wm envs rl
find_files = $(sort $(if $(wildcard $1),$(shell find $(wildcard $1) -name '$2')))
sources = $(call find_files,$1,*.cpp)
objects = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(call sources,$1))
programs = $(patsubst %.cpp,$(BUILD)/%,$(call sources,$1))

CODE_FOLDERS := $(LIBRARY_FOLDERS) cli tests bench examples
GENERATED := $(BUILD)/generated/files.cpp $(BUILD)/generated/commit.cpp
COMMAND_MAIN := $(BUILD)/obj/cli/main.o
archived = $(filter-out $(COMMAND_MAIN),$(call objects,$1)) $(GENERATED:.cpp=.o)

# ---- Flags ----

CUDA_FLAGS := $(shell CUDA='$(CUDA)' CUDNN='$(CUDNN)' CUDA_HOME='$(CUDA_HOME)' scripts/cuda-flags.sh)

LANGUAGE_FLAGS := -std=c++20 -march=$(ARCH) -pthread -fopenmp-simd -Wall -Wextra -I. -isystem $(DEPS)/include $(CPPFLAGS)
OPTIMISE := -O2
OPTIMISE_LOOPS := -O3 -fno-math-errno -fno-trapping-math
OPTIMISE_TESTS := -O0
COMPILE = $(CCACHE) $(CXX) $(LANGUAGE_FLAGS) $(WERROR) $(OPTIMISE) $(FOLDER_FLAGS) $(CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/tensor/cpu/%.o $(BUILD)/obj/envs/render%.o: private OPTIMISE := $(OPTIMISE_LOOPS)
$(BUILD)/obj/tests/%.o: private OPTIMISE := $(OPTIMISE_TESTS)
$(BUILD)/obj/tensor/cuda/%.o $(BUILD)/obj/tests/tensor/cuda/%.o: private FOLDER_FLAGS := $(CUDA_FLAGS)

# Run paths are relative to the program, so the tree can be moved. The old tag lets OpenBLAS find its libgfortran.
search_path = -L$(DEPS)/$1 -Wl,-rpath-link,$(DEPS)/$1 \
  -Wl,-rpath,'$$ORIGIN/$(shell realpath -m --relative-to=$(@D) $(DEPS)/$1)'
LIBRARIES := -Wl,--disable-new-dtags,--as-needed -lmujoco -lopenblas -lfmt -lzip -lgif -lcsv -lutf8proc -ldl -pthread $(LDLIBS)

# ---- Targets ----

.PHONY: all test check run kernel-check gpu-check slurm-test benchmarks examples dependencies lpips format format-check lint clean always
.DELETE_ON_ERROR:

all: $(BUILD)/bricks $(BUILD)/tests

test: all
	$(BUILD)/tests $(ARGS)

run: $(BUILD)/bricks
	$(BUILD)/bricks $(if $(wildcard runs/quickstart/config.json),resume,train --agent bricks-wm --preset small \
	--task walker_walk --out) runs/quickstart

# NVRTC compiles every GPU kernel of every agent. It needs the CUDA toolkit, but no GPU.
kernel-check: $(BUILD)/tests
	$(BUILD)/tests -ts=nvrtc --no-skip

gpu-check: all
	scripts/gpu-check.sh $(BUILD)

slurm-test: all
	scripts/slurm-test.sh $(BUILD)/tests --test-suite=slurm --no-skip $(ARGS)

benchmarks: $(call programs,bench)
examples: $(call programs,examples)
dependencies: $(DEPS)/ready

# The weights for `bricks analyze DIR prediction`, which looks for them beside the program. Nothing else needs them.
lpips: $(BUILD)/lpips.safetensors
$(BUILD)/lpips.safetensors: scripts/lpips.sh
	@$< $@

FORMATTED = $(foreach pattern,*.cpp *.h *.cuh,$(call find_files,$(CODE_FOLDERS),$(pattern)))
format:
	@clang-format -i $(FORMATTED)
format-check:
	@clang-format --dry-run -Werror $(FORMATTED)

FILES ?= $(CODE_FOLDERS)
lint: $(DEPS)/ready
	@printf '%s\n' $(call sources,$(FILES)) | \
	  xargs -P $(JOBS) -I{} clang-tidy --quiet {} -- $(LANGUAGE_FLAGS) $(CUDA_FLAGS) -fno-caret-diagnostics

# The dependencies stay: they are slow to fetch and may serve other build folders.
clean:
	rm -rf $(addprefix $(BUILD)/,obj generated stamps bench examples install bricks tests tests-* lib*.a)

# ---- Rules ----

# A stamp holds a text and is rewritten when that text changes, which remakes whatever depends on it.
define stamp
@mkdir -p $(@D); text='$(subst ','\'',$1)'; [ -f $@ ] && [ "$$text" = "$$(cat $@)" ] || printf '%s\n' "$$text" > $@
endef

# Archives and programs appear in one step, so a program that is running or being linked is not disturbed.
define archive
@echo "archive $@"
@$(AR) qcs $@.$$$$ $(filter %.o,$^) && mv $@.$$$$ $@
endef

define link
@echo "link    $@"
@mkdir -p $(@D)
@$(CXX) $(CXXFLAGS) $(filter %.o %.a,$^) $(call search_path,lib) $(call search_path,openblas) $(LDFLAGS) \
  $(LIBRARIES) -o $@.$$$$ && mv $@.$$$$ $@
endef

$(DEPS)/options: always
	$(call stamp,$(MUJOCO_DIR) $(CPPFLAGS) $(LDFLAGS))
$(BUILD)/stamps/compile: always
	$(call stamp,$(CXX) $(LANGUAGE_FLAGS) $(OPTIMISE) $(OPTIMISE_LOOPS) $(OPTIMISE_TESTS) $(CXXFLAGS) $(MUJOCO_DIR))
$(BUILD)/stamps/cuda: always
	$(call stamp,$(CUDA_FLAGS))
$(BUILD)/stamps/link: always
	$(call stamp,$(LDFLAGS) $(LIBRARIES) $(call sources,$(CODE_FOLDERS)))

$(DEPS)/ready: scripts/dependencies.sh $(DEPS)/options
	@CXX='$(CXX)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' MUJOCO_DIR='$(MUJOCO_DIR)' $< $(DEPS)
	@touch $@

$(GENERATED) &: always | $(DEPS)/ready
	@scripts/generate.sh $(DEPS) $(BUILD)/generated

$(BUILD)/generated/%.o: $(BUILD)/generated/%.cpp $(BUILD)/stamps/compile
	@$(COMPILE)

$(BUILD)/obj/%.o: %.cpp $(BUILD)/stamps/compile | $(DEPS)/ready
	@echo "compile $<"
	@mkdir -p $(@D)
	@$(COMPILE)

$(call objects,tensor/cuda tests/tensor/cuda): $(BUILD)/stamps/cuda

$(BUILD)/libbricks.a: $(call archived,$(LIBRARY_FOLDERS)) $(BUILD)/stamps/link
	$(archive)
$(BUILD)/libbricks-cli.a: $(filter-out $(COMMAND_MAIN),$(call objects,cli)) $(BUILD)/stamps/link
	$(archive)

$(BUILD)/bricks: $(COMMAND_MAIN) $(BUILD)/libbricks-cli.a $(BUILD)/libbricks.a
	$(link)
$(BUILD)/tests: $(call objects,tests) $(BUILD)/libbricks-cli.a $(BUILD)/libbricks.a
	$(link)
$(call programs,bench examples): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libbricks-cli.a $(BUILD)/libbricks.a
	$(link)

include $(wildcard make/*.mk)

# ---- make check TESTS=tests/envs: some tests, with only the library folders that they may use ----

ifdef TESTS
uses_io := tensor/array.cpp tensor/io
uses_tensor := tensor
uses_autograd := $(uses_tensor) autograd
uses_nn := $(uses_autograd) nn
uses_pretrained := $(uses_nn) pretrained
uses_wm := $(uses_nn) wm
uses_envs := $(uses_io) envs
uses_rl := $(LIBRARY_FOLDERS)
uses_cli := $(LIBRARY_FOLDERS) cli
layer_of = $(if $(filter tests/tensor/io%,$1),io,$(word 2,$(subst /, ,$1)))
USES ?= $(foreach tests,$(TESTS),$(uses_$(call layer_of,$(tests))))
CHECK := $(subst $() ,+,$(subst /,-,$(patsubst tests/%,%,$(basename $(TESTS:/=)))))
$(if $(call sources,$(TESTS)),,$(error TESTS=$(TESTS) holds no tests))

$(BUILD)/stamps/check-$(CHECK): always
	$(call stamp,$(USES))
$(BUILD)/libcheck-$(CHECK).a: $(call archived,$(USES)) $(BUILD)/stamps/link $(BUILD)/stamps/check-$(CHECK)
	$(archive)
$(BUILD)/tests-$(CHECK): $(call objects,tests/main.cpp $(TESTS)) $(BUILD)/libcheck-$(CHECK).a
	$(link)
check: $(BUILD)/tests-$(CHECK)
	$< $(ARGS)
else
check: test
endif

-include $(patsubst %.o,%.d,$(call objects,$(CODE_FOLDERS)) $(GENERATED:.cpp=.o))
