#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/job/key.h"
#include "tests/unit/client/load_folder.h"

TestSuite(load, .init = load_folder_enter, .fini = load_folder_leave);

#define JOB(members) "{`name`: `k`, `source`: `k.c`, `kernel`: `k`,\n" members "}"

static void expect_names(const struct loaded_job *loaded, const char *expected)
{
    struct buf names = {0};
    for (size_t i = 0; i < loaded->snapshot.count; i++)
        buf_printf(&names, "%s%s", i ? " " : "", loaded->snapshot.files[i].name);
    cr_expect_str_eq(buf_text(&names), expected, "the snapshot has %s", buf_text(&names));
    buf_clear(&names);
}

static void expect_snapshot(const char *path, const char *expected)
{
    struct loaded_job *loaded = load_folder_job(path, NULL);
    expect_names(loaded, expected);
    loaded_job_free(loaded);
}

static struct digest key_at(const char *path, const char *output)
{
    struct load_options options = {
        .snapshot = true, .outputs = &output, .output_count = output != NULL};
    struct loaded_job *loaded = load_folder_job(path, &options);
    cJSON *parts =
        key_parts(loaded->job, loaded->snapshot.digests, "process", &loaded->job->device, NULL);
    struct digest key = key_of(parts);
    cJSON_Delete(parts);
    loaded_job_free(loaded);
    return key;
}

Test(load, merges_overrides_into_the_json)
{
    load_folder_put("j.json", JOB("`problem`: {`N`: 1, `M`: `N * 2`, `T`: `half`}"));
    struct load_options options = {.sets = (const char *[]){"N=2**10", "T=float"},
                                   .set_count = 2,
                                   .candidates = "5",
                                   .strategy = "random",
                                   .seed = "18446744073709551615"};
    struct loaded_job *loaded = load_folder_job("j.json", &options);
    load_expect_json(loaded->job->problem, "{`M`:2048,`N`:1024,`T`:`float`}");
    load_expect_json(json_get(loaded->json, "budget"), "{`candidates`:5}");
    cr_expect(loaded->job->search.seed == UINT64_MAX &&
              loaded->job->search.strategy == STRATEGY_RANDOM);
    loaded_job_free(loaded);
    options.seconds = "-1";
    load_expect_error("j.json", &options, "j.json: --seconds: must be at least");
    options.sets = (const char *[]){"N=1", "K=2"};
    load_expect_error("j.json", &options,
                      "j.json: --set: the problem has no constant named \"K\"; it has");
}

Test(load, errors_have_file_line_and_column)
{
    load_folder_put("j.json", JOB("`arguments`: [\n{`name`: `a`, `type`: `f32`, `count`: 0}]"));
    load_expect_error("j.json", NULL, "j.json:3:30: arguments[0].count: is 0");
    load_folder_put("j.json", "{\n  `a` 1}");
    load_expect_error("j.json", NULL, "j.json:2:7: ");
    load_folder_put("j.json", JOB(""));
    load_expect_error("j.json", NULL, "j.json:1:15: source: cannot read ");
    cr_assert_eq(mkfifo("k.c", 0600), 0);
    load_expect_error("j.json", NULL, "j.json:1:15: source: ");
    struct loaded_job *loaded = load_folder_job("j.json", &(struct load_options){0});
    struct err err = {ERR_MACHINE, "no device: none found"};
    load_locate_error(loaded, &err);
    cr_expect_str_eq(err.msg, "j.json: no device: none found");
    cr_expect_eq(err.code, ERR_MACHINE);
    loaded_job_free(loaded);
}

Test(load, a_space_needs_nothing_else)
{
    load_folder_put("j.json", "\xef\xbb\xbf{ // note\r\n`parameters`: {`A`: [1, 2,],},}");
    struct loaded_job *loaded = load_folder_job("j.json", &(struct load_options){0});
    cr_expect_eq(loaded->job->parameters[0].count, 2);
    loaded_job_free(loaded);
    load_expect_error("j.json", NULL, "j.json: source: this key is missing");
}

Test(load, follows_nested_and_circular_includes)
{
    load_folder_put("j.json", JOB("`include_dirs`: [`inc/`, `other`], `files`: `hidden.h`"));
    load_folder_put("k.c",
                    "#include <stdio.h>\n#include <a.h>\n#include `absent.h`\n#include <k.h>");
    load_folder_put("k.h", "");
    load_folder_put("inc/a.h", "#include `deep/b.h`");
    load_folder_put("inc/deep/b.h", "#include `../a.h`\n#include `c.h`");
    load_folder_put("other/a.h", "");
    load_folder_put("other/c.h", "");
    load_folder_put("hidden.h", "#include `d.h`");
    load_folder_put("d.h", "");
    expect_snapshot("j.json", "d.h hidden.h inc/a.h inc/deep/b.h k.c other/c.h");
}

Test(load, the_key_does_not_depend_on_the_checkout)
{
    load_folder_put("one/kernel/j.json", JOB("`include_dirs`: [`../include`]"));
    load_folder_put("one/kernel/k.c", "#include <a.h>\n#include `../b.h`");
    load_folder_put("one/include/a.h", "1");
    load_folder_put("one/b.h", "2");
    expect_snapshot("one/kernel/j.json", "_job_/k.c b.h include/a.h");
    struct digest before = key_at("one/kernel/j.json", NULL);
    cr_assert(mkdir("deeper", 0700) == 0 && rename("one", "deeper/two") == 0 &&
              rename("deeper/two/kernel", "deeper/two/\xc3\xa9 t\xc3\xa9") == 0);
    struct digest moved = key_at("deeper/two/\xc3\xa9 t\xc3\xa9/j.json", NULL);
    load_folder_put("deeper/two/include/a.h", "3");
    struct digest edited = key_at("deeper/two/\xc3\xa9 t\xc3\xa9/j.json", NULL);
    cr_expect_str_eq(before.hex, moved.hex);
    cr_expect_str_neq(before.hex, edited.hex);
}

Test(load, a_folder_that_a_source_spells_keeps_its_name)
{
    load_folder_put("kernel/j.json", JOB("`include_dirs`: [`..`, `empty`]"));
    load_folder_put("kernel/k.c", "#include `a.h`\n#include <kernel/a.h>\n#include <../b.h>");
    load_folder_put("kernel/a.h", "#pragma once");
    load_folder_put("kernel/b.h", "");
    cr_assert_eq(mkdir("kernel/empty", 0700), 0);
    expect_snapshot("kernel/j.json", "kernel/a.h kernel/b.h kernel/empty/.keep kernel/k.c");
}

Test(load, an_absolute_include_dir_gets_a_neutral_name)
{
    load_folder_put("vendor/lib/include/a.h", "#include `../b.h`");
    load_folder_put("vendor/lib/b.h", "");
    load_folder_put("kernel/k.c", "#include <a.h>");
    char *folder = realpath("vendor/lib/include", NULL),
         *text = xasprintf(JOB("`include_dirs`: [`%s`]"), folder);
    load_folder_put("kernel/j.json", text);
    struct loaded_job *loaded = load_folder_job("kernel/j.json", NULL);
    expect_names(loaded, "_job_/k.c _outside1_/_outside1_/a.h _outside1_/b.h");
    load_expect_json(json_get(loaded->json, "include_dirs"), "[`_outside1_/_outside1_`]");
    cr_expect(strstr(loaded->snapshot.files[1].path, folder));
    loaded_job_free(loaded);
    free(text);
    free(folder);
}

Test(load, the_jobs_own_header_is_held_as_empty)
{
    load_folder_put("j.json", JOB("`include_dirs`: [`build`]"));
    load_folder_put("k.c", "#include `k.h`");
    struct digest unwritten = key_at("j.json", "build/k.h");
    load_folder_put("build/k.h",
                    "/* Written by isotune for the job k; edits will be lost. */\n#define K_A 1\n");
    struct digest written = key_at("j.json", "build/k.h"), unnamed = key_at("j.json", NULL);
    load_folder_put(
        "build/k.h",
        "/* Written by isotune for the job k2; edits will be lost. */\n#define K_A 1\n");
    struct digest foreign = key_at("j.json", NULL);
    cr_expect_str_eq(unwritten.hex, written.hex);
    cr_expect_str_eq(unwritten.hex, unnamed.hex);
    cr_expect_str_neq(unwritten.hex, foreign.hex);
}

Test(load, a_python_job_brings_the_modules_that_it_imports)
{
    load_folder_put("j.json",
                    "{`source`: `src/k.py`, `kernel`: `k`, `interpreter`: `env/bin/python`}");
    load_folder_put("src/k.py", "import torch, helper\nfrom pack import inner");
    load_folder_put("src/helper.py", "");
    load_folder_put("src/shared.py", "");
    load_folder_put("src/unused.py", "");
    load_folder_put("src/pack/__init__.py", "");
    load_folder_put("src/pack/inner.py", "from .leaf import x\nimport shared");
    load_folder_put("src/pack/leaf.py", "");
    struct loaded_job *loaded = load_folder_job("j.json", NULL);
    expect_names(loaded, "src/helper.py src/k.py src/pack/__init__.py src/pack/inner.py "
                         "src/pack/leaf.py src/shared.py");
    cr_expect_eq(loaded->job->interpreter[0], '/');
    loaded_job_free(loaded);
}

Test(load, a_command_job_brings_its_program_and_folders)
{
    load_folder_put("top/bench", "binary");
    load_folder_put("top/data/deep/a", "");
    load_folder_put("top/data/.hidden", "");
    load_folder_put("common.txt", "");
    load_folder_put("top/j.json", "{`command`: [`./bench`], `files`: [`data`]}");
    expect_snapshot("top/j.json", "bench data/deep/a");
    load_folder_put("top/j.json", "{`command`: [`./bench`], `build`: [`make`]}");
    expect_snapshot("top/j.json", "");
    load_folder_put("top/j.json", "{`command`: [`cat`, `bench`], `files`: [`../common.txt`]}");
    struct loaded_job *loaded = load_folder_job("top/j.json", NULL);
    expect_names(loaded, "_job_/.keep common.txt");
    load_expect_json(json_get(loaded->json, "command"), "[`env`,`-C`,`_job_`,`cat`,`bench`]");
    load_expect_warning(loaded, "will not see bench");
    loaded_job_free(loaded);
}

Test(load, a_snapshot_is_written_only_as_it_was_read)
{
    load_folder_put("j.json", JOB("`files`: [`data/x.bin`]"));
    load_folder_put("k.c", "code");
    load_folder_put("data/x.bin", "data");
    struct loaded_job *loaded = load_folder_job("j.json", NULL);
    const struct snapshot_file *data = snapshot_find(&loaded->snapshot, "data/x.bin");
    struct digest expected = digest_of("data", 4);
    struct err err;
    cr_assert_not_null(data);
    cr_expect(data->size == 4 && strcmp(data->digest.hex, expected.hex) == 0);
    cr_expect(snapshot_write(&loaded->snapshot, "copy", &err) &&
              access("copy/data/x.bin", R_OK) == 0);
    load_folder_put("k.c", "edit");
    cr_expect_not(snapshot_write(&loaded->snapshot, "copy", &err));
    cr_expect(strstr(err.msg, "k.c changed"));
    loaded_job_free(loaded);
}
