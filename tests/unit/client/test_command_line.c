#include <criterion/criterion.h>
#include <string.h>

#include "client/link/dial.h"
#include "client/print.h"
#include "client/sweep.h"
#include "common/base/mem.h"

static struct err err;
static struct options options;

static void clear_options(void)
{
    options_clear(&options);
}

TestSuite(command_line, .fini = clear_options);

#define PARSE(taken, ...)                                                                          \
    options_parse(COUNT_OF(((char *[]){__VA_ARGS__})), (char *[]){__VA_ARGS__}, taken, &options,   \
                  &err)

Test(command_line, options_and_operands_mix)
{
    cr_assert(PARSE(TAKES(SET) | TAKES(OUTPUT) | TAKES(PREFIX), "--set", "N=1", "job", "--set=M=2",
                    "-o", "-", "--prefix", "", "--", "--json"));
    cr_assert_eq(options.set_count, 2);
    cr_assert_str_eq(options.sets[1], "M=2");
    cr_assert_str_eq(options.value[OPTION_OUTPUT], "-");
    cr_assert_str_eq(options.value[OPTION_PREFIX], "");
    cr_assert_eq(options.operand_count, 2);
    cr_assert_null(options.value[OPTION_JSON]);
}

Test(command_line, json_is_known_after_an_error)
{
    cr_assert_not(PARSE(TAKES(HEADER), "--heder", "--force", "--json"));
    cr_assert_str_eq(err.msg, "unknown option --heder; did you mean --header?");
    cr_assert_not_null(options.value[OPTION_JSON]);
}

Test(command_line, an_option_is_not_taken_for_a_value)
{
    cr_assert_not(PARSE(TAKES(HEADER), "--header", "--json"));
    cr_assert_str_eq(err.msg, "--header needs a value: FILE");
}

Test(command_line, a_sweep_is_the_product_of_its_lists)
{
    struct sweep sweep;
    cr_assert(PARSE(TAKES(SET), "--set=M=9", "--set=N=1,2,1", "--set=M=[1,2],'a,b',max(3,4)"));
    cr_assert(sweep_init(&sweep, &options, &err));
    cr_assert_eq(sweep.count, 6);
    struct options point = sweep_point(&sweep, &options, 4);
    cr_assert_eq(point.set_count, 2);
    cr_assert_str_eq(point.sets[0], "N=2");
    cr_assert_str_eq(point.sets[1], "M='a,b'");
    sweep_clear(&sweep);
}

Test(command_line, a_sweep_has_a_limit)
{
    struct sweep sweep;
    cr_assert(PARSE(TAKES(SET), "--set=A=0,1,2,3,4,5,6,7,8,9", "--set=B=0,1,2,3,4,5,6,7,8,9",
                    "--set=C=0,1,2,3,4,5,6,7,8,9", "--set=D=0,1,2,3,4,5,6,7,8,9", "--set=E=0,1"));
    cr_assert_not(sweep_init(&sweep, &options, &err));
    cr_assert_not_null(strstr(err.msg, "10000"));
    sweep_clear(&sweep);
}

Test(command_line, words_are_split_without_expansion)
{
    static const char *const expected[] = {"ssh", "-o", "a b", "$HOME;*", "c \"d\"", "", "e f"};
    struct string_list words;
    cr_assert(split_words(" ssh\t-o 'a b' $HOME;* \"c \\\"d\\\"\" '' e\\ f ", &words, &err));
    cr_assert_eq(words.count, COUNT_OF(expected));
    for (size_t i = 0; i < words.count; i++)
        cr_assert_str_eq(words.items[i], expected[i]);
    string_list_clear(&words);
    cr_assert_not(split_words("ssh 'box", &words, &err));
    cr_assert_not(split_words("  ", &words, &err));
}

Test(command_line, figures_have_three_digits_and_a_unit)
{
    cr_assert_str_eq(format_time_ms(0.0349).text, "34.9 us");
    cr_assert_str_eq(format_time_ms(0.99999).text, "1.00 ms");
    cr_assert_str_eq(format_time_ms(12345).text, "12.3 s");
    cr_assert_str_eq(format_duration(125).text, "2 min 05 s");
    cr_assert_str_eq(format_count(1, "job").text, "1 job");
    cr_assert_str_eq(format_count(2, "binary").text, "2 binaries");
    cr_assert_str_eq(format_bytes(3 << 19).text, "1.50 MiB");
}
