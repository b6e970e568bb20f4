# The model's loops vectorise only if sqrtf need not set errno and comparisons need not trap.
$(BUILD)/obj/common/search/model.o: PROJECT_FLAGS += -fno-math-errno -fno-trapping-math
