/* The readers of a compiler's messages, which a source can fill with any text. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/glue/glue.h"
#include "worker/compile/caller.h"
#include "worker/compile/diagnostics.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_caller(const char *log)
{
    struct argument arguments[] = {{.name = "out", .kind = ARGUMENT_BUFFER, .symbol = "table"},
                                   {.name = "n", .kind = ARGUMENT_SCALAR, .type = DTYPE_I32},
                                   {.name = "pair", .kind = ARGUMENT_STRUCT}};
    struct launch launch = {.kernel = "k", .args = (size_t[]){0, 1, 2}, .arg_count = 3};
    struct job job = {.arguments = arguments, .argument_count = COUNT_OF(arguments)};
    struct plan plan = {.job = &job,
                        .arguments = (struct plan_argument[3]){{0}},
                        .source = "k.c",
                        .launches = {{.launch = &launch}},
                        .launch_count = 1};
    struct caller caller = {.plan = &plan};
    struct err err;
    caller_learn_types(&caller, log);
    caller_check(&caller, log, &err);
    caller_clear(&caller);
    glue_check_arguments(&plan, log, &err);
    glue_check_names(&plan, log, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *log = xstrndup((const char *)data, size);
    struct err err;
    diagnostics_check_machine(log, &err);
    char *detail = diagnostics_detail(log, "");
    diagnostics_name_macro(&detail, log, "#define A 1\n#define index 2\n");
    free(detail);
    if (strlen(diagnostics_excerpt(log, 64)) > size)
        abort();
    read_as_caller(log);
    free(log);
    return 0;
}
