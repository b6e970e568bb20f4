/* Whatever the source, init must end, and what it writes must be a JSON object. */
#include <stdlib.h>

#include "client/init/choice.h"
#include "client/init/draft.h"
#include "common/base/mem.h"

enum {
    MAX_FUNCTIONS = 4
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void draft(const struct outline *outline, const struct definition *function)
{
    struct buf text = {0};
    struct err err;
    draft_write(&text, outline, function, true, &(struct draft_paths){.source = "k.cu"});
    cJSON *job = json_parse_file_text(text.data, text.len, &err);
    if (!cJSON_IsArray(json_get(job, "arguments")))
        abort();
    cJSON_Delete(job);
    buf_clear(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct unit unit = {0};
    struct err err;
    if (unit_init(&unit, NULL, text, true, &err)) {
        struct outline outline;
        cJSON *choices = cJSON_CreateArray();
        outline_init(&outline, &unit);
        choice_make(&outline, "k", true, choices, &err);
        for (size_t i = 0, drafts = 0; i < outline.all.count && drafts < MAX_FUNCTIONS; i++) {
            const struct definition *one = outline.all.items[i];
            if (one->kind == DEFINES_KERNEL || one->kind == DEFINES_HOST_FUNCTION) {
                draft(&outline, one);
                drafts++;
            }
        }
        cJSON_Delete(choices);
        outline_clear(&outline);
    }
    unit_clear(&unit);
    free(text);
    return 0;
}
