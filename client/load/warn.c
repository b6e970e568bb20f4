#include "client/load/warn.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum {
    MAX_WARNINGS = 100
};

void load_warn(struct string_list *warnings, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    char *line = text_clean(message, strlen(message), sizeof message);
    if (warnings->count < MAX_WARNINGS && !string_list_has(warnings, line))
        string_list_add(warnings, line);
    free(line);
}
