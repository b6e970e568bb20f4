#include "client/report/live.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/embed.h"

EMBED(page_live_js, "client/report/page/live.js");

/* The page's data holds no '<', so the tag that is found is the page's own. */
void report_make_live(struct buf *page, double every_s)
{
    struct buf live = {0};
    const char *end = strstr(page->data, "</body>");
    buf_add(&live, page->data, (size_t)(end - page->data));
    buf_printf(&live, "<script>\n\"use strict\";\n%skeepFresh(%.3f, %.1f);\n</script>\n%s",
               page_live_js, clock_unix_s(), every_s, end);
    buf_clear(page);
    *page = live;
}
