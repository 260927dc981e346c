# The real encoders against numbers recorded from transformers. The first run downloads 1 GB.
.PHONY: encoder-check
encoder-check: $(BUILD)/tests
	$(BUILD)/tests -ts=encoders --no-skip
