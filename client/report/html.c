/* The page is fixed text. Users' text is only in its data, which the scripts never treat as markup.
 */
#include <string.h>

#include "common/base/embed.h"
#include "client/report/formats.h"
#include "client/report/page_data.h"
#include "common/base/mem.h"

EMBED(page_html, "client/report/page/page.html");
EMBED(page_css, "client/report/page/page.css");
EMBED(page_elements_js, "client/report/page/elements.js");
EMBED(page_model_js, "client/report/page/model.js");
EMBED(page_summary_js, "client/report/page/summary.js");
EMBED(page_progress_js, "client/report/page/progress.js");
EMBED(page_effects_js, "client/report/page/effects.js");
EMBED(page_faults_js, "client/report/page/faults.js");
EMBED(page_table_js, "client/report/page/table.js");

/* Appends the page up to `mark`, and returns what follows the mark. */
static const char *copy_until(struct buf *out, const char *page, const char *mark)
{
    const char *at = strstr(page, mark);
    buf_add(out, page, (size_t)(at - page));
    return at + strlen(mark);
}

/* Without a '<', nothing in the JSON can end its element or open a comment. */
static void write_data(struct buf *out, const struct results *results)
{
    struct buf data = {0};
    page_data_write(&data, results);
    for (const char *at = buf_text(&data); *at;) {
        size_t len = strcspn(at, "<");
        buf_add(out, at, len);
        buf_puts(out, at[len] ? "\\u003c" : "");
        at += len + (at[len] != '\0');
    }
    buf_clear(&data);
}

bool report_write_html(struct buf *out, const struct results *results, struct err *err)
{
    const char *const scripts[] = {page_elements_js, page_model_js,   page_summary_js,
                                   page_progress_js, page_effects_js, page_faults_js,
                                   page_table_js};
    (void)err;
    const char *rest = copy_until(out, page_html, "/* STYLE */");
    buf_puts(out, page_css);
    rest = copy_until(out, rest, "/* DATA */");
    write_data(out, results);
    rest = copy_until(out, rest, "/* SCRIPTS */");
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        buf_puts(out, scripts[i]);
    buf_puts(out, rest);
    return true;
}
