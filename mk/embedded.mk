# The assembler embeds these files, so the compiler's dependency lists lack them.
$(BUILD)/obj/client/repro/fixed_files.o: $(wildcard client/repro/kit/*) common/job/element.h \
	common/policy/comparison.h common/policy/guards.h worker/run/task.h worker/run/multiset.h \
	common/glue/abi.h
$(BUILD)/obj/client/report/html.o: $(wildcard client/report/page/*)
$(BUILD)/obj/client/report/live.o: client/report/page/live.js
$(BUILD)/obj/worker/cuda/support.o: common/job/element.h common/policy/comparison.h \
	worker/run/task.h worker/cuda/support.cu
$(BUILD)/obj/common/glue/glue.o: $(wildcard common/glue/*.cuh)
$(BUILD)/obj/client/output/header_functions.o: client/output/runtime/numbers.h
$(BUILD)/obj/client/output/table.o: client/output/runtime/module.py
$(BUILD)/obj/client/init/init.o: client/init/job.schema.json
