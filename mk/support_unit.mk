# The assembler embeds these files, so the compiler's dependency list lacks them.
$(BUILD)/obj/worker/cuda/support.o: common/job/element.h common/policy/comparison.h \
	worker/run/task.h worker/cuda/support.cu
