#include "worker/run/overrun.h"

#include <stdio.h>

void overrun_describe(char *out, size_t size, const struct buffer *buffer, word address,
                      bool surely_write)
{
    const char *name = buffer->argument->name;
    long long element_bytes = (long long)dtype_size(buffer->argument->type);
    long long offset = (long long)(address - buffer->address);
    long long index = (offset < 0 ? offset - element_bytes + 1 : offset) / element_bytes;
    const char *place = offset < 0                       ? "before the start of"
                        : (size_t)offset < buffer->bytes ? "into the input"
                                                         : "past the end of";
    (void)snprintf(out, size, "%s %s %.200s, at %.200s[%lld]",
                   surely_write ? "write" : "read or write", place, name, name, index);
}
