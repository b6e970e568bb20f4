/* The job's own files, changed only where nvcc would refuse what NVRTC takes. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "client/load/scan.h"
#include "client/repro/folder.h"
#include "common/base/mem.h"
#include "common/source/names.h"

static const char *after_word(const char *text, const char *word)
{
    if (!text)
        return NULL;
    text += strspn(text, " \t");
    return strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

/* The argument of a `#pragma unroll` line, if it holds a name; its length goes to `len`. */
static const char *named_unroll_count(const char *line, size_t *len)
{
    const char *count = after_word(after_word(after_word(line, "#"), "pragma"), "unroll");
    if (!count || !*count || !strchr(" \t(", *count))
        return NULL;
    bool named = false;
    for (*len = 0; !strchr("\r\n", count[*len]); (*len)++) {
        if (count[*len] == '\\')
            return NULL;
        if (count[*len] == '/' && (count[*len + 1] == '/' || count[*len + 1] == '*'))
            break;
        named |= isalpha((unsigned char)count[*len]) || count[*len] == '_';
    }
    return named ? count : NULL;
}

/* Line numbers stay as they are. */
static void expand_unroll_pragmas(const char *text, struct buf *out)
{
    while (*text) {
        size_t len;
        const char *count = named_unroll_count(text, &len);
        if (count) {
            size_t blanks = strspn(count, " \t");
            buf_printf(out, "REPRO_UNROLL(%.*s)", (int)(len - blanks), count + blanks);
            text = count + len;
        }
        len = (size_t)(strchrnul(text, '\n') - text);
        len += text[len] == '\n';
        buf_add(out, text, len);
        text += len;
    }
}

static bool is_in_snapshot(const struct snapshot *snapshot, const char *header)
{
    const char *base = basename(header);
    for (size_t i = 0; i < snapshot->count; i++)
        if (strcmp(basename(snapshot->files[i].name), base) == 0)
            return true;
    return false;
}

static void note_system_headers(struct folder *folder, const struct buf *text)
{
    const struct snapshot *snapshot = &folder->subject->results.loaded->snapshot;
    struct string_list includes = {0};
    scan_includes(buf_text(text), text->len, true, &includes);
    for (size_t i = 0; i < includes.count; i++) {
        const char *name = includes.items[i] + 1;
        if (!string_list_has(&folder->system_headers, name) && !is_in_snapshot(snapshot, name))
            string_list_add(&folder->system_headers, name);
    }
    string_list_clear(&includes);
}

void nvrtc_adapt_source(struct folder *folder, struct buf *text)
{
    char *original = buf_take(text);
    expand_unroll_pragmas(original, text);
    note_system_headers(folder, text);
    free(original);
}

static void read_names(struct unit *unit, const char *source)
{
    const struct job *job = unit->plan->job;
    for (size_t i = 0; i < job->argument_count; i++) {
        const char *symbol = job->arguments[i].symbol;
        unit->has_symbol[i] = symbol && source_wants_symbol(unit->plan, source, symbol);
    }
    buf_puts(&unit->source, source);
}

static bool write_source(struct folder *folder, const struct snapshot_file *file, struct err *err)
{
    struct buf bytes = {0};
    if (!snapshot_read(file, &bytes, err)) {
        buf_clear(&bytes);
        return false;
    }
    for (size_t i = 0; i < folder->unit_count; i++)
        if (strcmp(file->name, folder->units[i].plan->source) == 0)
            read_names(&folder->units[i], buf_text(&bytes));
    if (folder->dialect->adapt_source && strlen(buf_text(&bytes)) == bytes.len)
        folder->dialect->adapt_source(folder, &bytes);
    char *name = xasprintf("src/%s", file->name);
    bool ok = folder_put_text(folder, name, &bytes, err);
    free(name);
    return ok;
}

bool write_sources(struct folder *folder, struct err *err)
{
    const struct snapshot *snapshot = &folder->subject->results.loaded->snapshot;
    for (size_t i = 0; i < snapshot->count; i++)
        if (!write_source(folder, &snapshot->files[i], err))
            return false;
    return true;
}
