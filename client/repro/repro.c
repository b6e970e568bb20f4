#include "client/repro/repro.h"

#include "client/print.h"
#include "client/repro/folder.h"
#include "client/repro/shell.h"

static int report(const struct options *options, const struct subject *subject, const char *path)
{
    const char *outcome = json_string(subject->record, "outcome", NULL);
    struct buf text = {0};
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", subject->job->name);
    json_set(json, "config", json_copy(subject->config_json));
    json_set_string(json, "outcome", outcome);
    json_set_string(json, "folder", path);
    buf_printf(&text, "%s: wrote ", subject->job->name);
    format_config(&text, subject->config_json);
    if (outcome)
        buf_printf(&text, " (%s)", outcome);
    buf_puts(&text, "; to build and run it:\n  make -C ");
    shell_write_word(&text, path);
    buf_puts(&text, " run\n");
    int status = print_result(options, json, &text);
    cJSON_Delete(json);
    return status;
}

int command_repro(const struct options *options)
{
    const char *path = options->value[OPTION_OUTPUT];
    struct subject subject;
    struct err err;
    bool ok = subject_find(options, &subject, &err) &&
              (path && *path ? folder_write(&subject, path, &err)
                             : err_set(&err, ERR_INPUT, "name the folder to write with -o DIR"));
    int status = ok ? report(options, &subject, path) : print_error(options, &err, NULL);
    subject_clear(&subject);
    return status;
}
