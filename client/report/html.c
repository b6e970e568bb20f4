/* A page is fixed text. Users' text is only in its data, which the scripts never treat as markup.
 */
#include <string.h>

#include "client/report/formats.h"
#include "client/report/grid_data.h"
#include "client/report/page_data.h"
#include "common/base/embed.h"

EMBED(page_html, "client/report/page/page.html");
EMBED(page_css, "client/report/page/page.css");
EMBED(page_elements_js, "client/report/page/elements.js");
EMBED(page_frame_js, "client/report/page/frame.js");
EMBED(page_scales_js, "client/report/page/scales.js");

EMBED(page_job_html, "client/report/page/job.html");
EMBED(page_model_js, "client/report/page/model.js");
EMBED(page_summary_js, "client/report/page/summary.js");
EMBED(page_progress_js, "client/report/page/progress.js");
EMBED(page_effects_js, "client/report/page/effects.js");
EMBED(page_faults_js, "client/report/page/faults.js");
EMBED(page_table_js, "client/report/page/table.js");

EMBED(page_grid_html, "client/report/page/grid.html");
EMBED(page_grid_css, "client/report/page/grid.css");
EMBED(page_grid_model_js, "client/report/page/grid_model.js");
EMBED(page_grid_summary_js, "client/report/page/grid_summary.js");
EMBED(page_grid_charts_js, "client/report/page/grid_charts.js");
EMBED(page_heat_js, "client/report/page/heat.js");

/* What one kind of page adds to page.html. Its scripts define showPage(data). */
struct page {
    const char *style, *sections;
    const char *const *scripts; /* ends in NULL */
};

/* Appends the page up to `mark`, and returns what follows the mark. */
static const char *copy_until(struct buf *out, const char *page, const char *mark)
{
    const char *at = strstr(page, mark);
    buf_add(out, page, (size_t)(at - page));
    return at + strlen(mark);
}

/* Without a '<', nothing in the JSON can end its element or open a comment. */
static void write_data(struct buf *out, const struct buf *data)
{
    for (const char *at = buf_text(data); *at;) {
        size_t len = strcspn(at, "<");
        buf_add(out, at, len);
        buf_puts(out, at[len] ? "\\u003c" : "");
        at += len + (at[len] != '\0');
    }
}

/* Clears `data`. */
static void write_page(struct buf *out, struct page page, struct buf *data)
{
    const char *rest = copy_until(out, page_html, "/* STYLE */");
    buf_printf(out, "%s%s", page_css, page.style);
    rest = copy_until(out, rest, "/* SECTIONS */");
    buf_puts(out, page.sections);
    rest = copy_until(out, rest, "/* DATA */");
    write_data(out, data);
    rest = copy_until(out, rest, "/* SCRIPTS */");
    buf_printf(out, "%s%s%s", page_elements_js, page_frame_js, page_scales_js);
    for (const char *const *script = page.scripts; *script; script++)
        buf_puts(out, *script);
    buf_puts(out, rest);
    buf_clear(data);
}

bool report_write_html(struct buf *out, const struct results *results, struct err *err)
{
    const char *const scripts[] = {page_model_js,
                                   page_summary_js,
                                   page_progress_js,
                                   page_effects_js,
                                   page_faults_js,
                                   page_table_js,
                                   NULL};
    struct buf data = {0};
    (void)err;
    page_data_write(&data, results);
    write_page(out, (struct page){"", page_job_html, scripts}, &data);
    return true;
}

void report_write_grid_html(struct buf *out, const cJSON *answer, const struct grid *grid)
{
    const char *const scripts[] = {page_grid_model_js, page_grid_summary_js, page_grid_charts_js,
                                   page_heat_js, NULL};
    struct buf data = {0};
    grid_data_write(&data, answer, grid);
    write_page(out, (struct page){page_grid_css, page_grid_html, scripts}, &data);
}
