/* Whatever is accepted must print, in every style, as strict JSON that reads back equal. */
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes `tree`. */
static void check(cJSON *tree, struct err *err)
{
    if (!tree && (err->code != ERR_INPUT || !text_is_utf8(err->msg, strlen(err->msg))))
        abort();
    for (enum json_style style = JSON_COMPACT; tree && style <= JSON_PRETTY; style++) {
        char *text = json_print(tree, style);
        cJSON *again = json_parse(text, strlen(text), err);
        if (!json_equal(tree, again))
            abort();
        cJSON_Delete(again);
        free(text);
    }
    cJSON_Delete(tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct err err;
    int line, column;
    check(json_parse(text, size, &err), &err);
    check(json_parse_file_text(text, size, &err), &err);
    json_locate(text, size, "a[1].b", &line, &column);
    return 0;
}
