# Tests the bridge against the real Gymnasium, which pip installs under the build folder.

GYM_PYTHON := $(BUILD)/gym-venv/bin/python
GYM_PACKAGES := 'gymnasium[classic-control]==1.4.0'

$(BUILD)/gym-venv/ready: make/gym.mk
	python3 -m venv $(@D)
	$(GYM_PYTHON) -m pip install --quiet $(GYM_PACKAGES)
	@touch $@

.PHONY: gym-check
gym-check: all $(BUILD)/gym-venv/ready
	BRICKS_PYTHON="$(abspath $(GYM_PYTHON))" PYTHONPATH="$(CURDIR)/tests/envs" PYTHONDONTWRITEBYTECODE=1 \
	  $(BUILD)/tests -ts=gym --no-skip $(ARGS)
