#include "daemon/exec/unused.h"

#include <ctype.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

/* Unlike the tokenizer, it counts in comments and strings too: a missed use would be unsafe. */
static size_t count_word(const char *text, const char *word)
{
    size_t count = 0, len = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at += len)
        count +=
            (at == text || !text_is_word_character(at[-1])) && !text_is_word_character(at[len]);
    return count;
}

static bool may_hide_a_name(const char *text)
{
    static const char *const SIGNS[] = {"include", "import", "imacros", "embed", "##", "%:", "?\?"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strstr(text, SIGNS[i]))
            return true;
    /* A backslash at the end of a line may join two halves of a word. */
    for (const char *at = text; (at = strchr(at, '\\')); at++)
        if (at > text && !isspace((unsigned char)at[-1]) && isspace((unsigned char)at[1]))
            return true;
    return false;
}

/* From a response file, a specs or configuration file, or a plugin. */
static bool may_bring_options(const char *option)
{
    static const char *const SIGNS[] = {"@", "-specs", "-config", "plugin", "-wrapper"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strstr(option, SIGNS[i]))
            return true;
    return !strncmp(option, "-B", 2);
}

bool *unused_parameters(const struct job *job, const char *source)
{
    struct buf text = {0};
    buf_printf(&text, "%s\n", source);
    for (size_t i = 0; i < job->launch_count; i++)
        buf_printf(&text, "%s\n", job->launches[i].kernel);
    for (size_t i = 0; i < job->argument_count; i++)
        buf_printf(&text, "%s\n", job->arguments[i].symbol ? job->arguments[i].symbol : "");
    bool *unused = xcalloc(job->parameter_count + 1, sizeof *unused);
    bool is_plain = !may_hide_a_name(text.data);
    for (size_t i = 0; i < job->options.count; i++)
        is_plain = is_plain && !may_hide_a_name(job->options.items[i]) &&
                   !may_bring_options(job->options.items[i]);
    for (size_t i = 0; is_plain && i < job->parameter_count; i++) {
        const char *name = job->parameters[i].name;
        unused[i] = !count_word(text.data, name);
        for (size_t j = 0; j < job->options.count; j++)
            unused[i] = unused[i] && !strstr(job->options.items[j], name);
    }
    buf_clear(&text);
    return unused;
}

static bool defines_unused(const char *line, const struct plan *plan, const bool *unused)
{
    static const char START[] = "#define ";
    if (strncmp(line, START, strlen(START)) != 0)
        return false;
    line += strlen(START);
    for (size_t i = 0; i < plan->job->parameter_count; i++) {
        const char *name = plan->job->parameters[i].name;
        if (unused[i] && !strncmp(line, name, strlen(name)) && line[strlen(name)] == ' ')
            return count_word(plan->macros, name) == 1; /* else another macro's body names it */
    }
    return false;
}

char *unused_strip_macros(const struct plan *plan, const bool *unused)
{
    if (may_hide_a_name(plan->macros))
        return xstrdup(plan->macros);
    struct buf kept = {0};
    for (const char *line = plan->macros, *next; *line; line = next) {
        next = strchrnul(line, '\n');
        next += *next == '\n';
        if (!defines_unused(line, plan, unused))
            buf_add(&kept, line, (size_t)(next - line));
    }
    return buf_take(&kept);
}
