#include "client/load/layout.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

static bool contains(const char *folder, size_t len, const char *location)
{
    return strncmp(folder, location, len) == 0 && (location[len] == '/' || location[len] == '\0');
}

bool layout_contains(const char *folder, const char *location)
{
    return contains(folder, strlen(folder), location);
}

/* Takes the first step of `*path`; false if there is none. */
static bool take_step(struct buf *location, const char **path)
{
    const char *step = *path + strspn(*path, "/");
    size_t len = strcspn(step, "/");
    *path = step + len;
    if (len == 2 && strncmp(step, "..", 2) == 0) {
        char *slash = location->len ? strrchr(location->data, '/') : NULL;
        if (slash) {
            *slash = '\0';
            location->len = (size_t)(slash - location->data);
        }
    } else if (len > 1 || (len == 1 && *step != '.')) {
        buf_printf(location, "/%.*s", (int)len, step);
    }
    return len > 0;
}

struct anchored_path layout_peek(const struct anchored_path *folder, const char *path)
{
    struct buf location = {0};
    buf_puts(&location, folder->location);
    while (take_step(&location, &path))
        continue;
    return (struct anchored_path){folder->anchor, buf_take(&location)};
}

struct anchored_path layout_anchor(struct layout *layout, const char *absolute_folder)
{
    struct anchored_path root = {.location = ""}, anchored = layout_peek(&root, absolute_folder);
    while (anchored.anchor < layout->count &&
           strcmp(layout->anchors[anchored.anchor].location, anchored.location) != 0)
        anchored.anchor++;
    if (anchored.anchor == layout->count) {
        layout->anchors = xreallocarray(layout->anchors, ++layout->count, sizeof *layout->anchors);
        layout->anchors[anchored.anchor] = (struct anchor){.location = xstrdup(anchored.location),
                                                           .top = strlen(anchored.location)};
    }
    return anchored;
}

static void keep_name(struct layout *layout, const char *folder)
{
    for (size_t i = 0; i < layout->count; i++) {
        struct anchor *anchor = &layout->anchors[i];
        if (layout_contains(folder, anchor->location) && !string_list_has(&anchor->spelled, folder))
            string_list_add(&anchor->spelled, folder);
    }
}

struct anchored_path layout_follow(struct layout *layout, const struct anchored_path *folder,
                                   const char *path, bool spelled, struct string_list *left)
{
    struct anchor *anchor = &layout->anchors[folder->anchor];
    struct buf location = {0};
    buf_puts(&location, folder->location);
    for (bool more = true; more;) {
        char *before = xstrdup(buf_text(&location));
        more = take_step(&location, &path);
        if (spelled && location.len > strlen(before))
            keep_name(layout, location.data);
        if (spelled && location.len < strlen(before)) {
            string_list_add(left, before);
            anchor->top = location.len < anchor->top ? location.len : anchor->top;
        }
        free(before);
    }
    /* A path that will be rewritten counts only for where it ends. */
    while (!contains(anchor->location, anchor->top, buf_text(&location)))
        anchor->top =
            (size_t)((char *)memrchr(anchor->location, '/', anchor->top) - anchor->location);
    return (struct anchored_path){folder->anchor, buf_take(&location)};
}

/* The anchor whose reach is the widest of those that hold the location. */
static size_t owner_of(const struct layout *layout, const char *location)
{
    size_t owner = layout->count;
    for (size_t i = 0; i < layout->count; i++) {
        const struct anchor *anchor = &layout->anchors[i];
        if (contains(anchor->location, anchor->top, location) &&
            (owner == layout->count || anchor->top < layout->anchors[owner].top))
            owner = i;
    }
    return owner < layout->count ? owner : 0;
}

static bool is_neutral(const struct anchor *anchor, const char *folder)
{
    return layout_contains(folder, anchor->location) && !string_list_has(&anchor->spelled, folder);
}

static void add_neutral_name(struct buf *name, size_t anchor)
{
    if (anchor == 0)
        buf_puts(name, "/_job_");
    else
        buf_printf(name, "/_outside%zu_", anchor);
}

char *layout_name(const struct layout *layout, const char *location)
{
    size_t owner = owner_of(layout, location);
    bool one_tree = true;
    for (size_t i = 0; one_tree && i < layout->count; i++)
        one_tree = owner_of(layout, layout->anchors[i].location) == owner;
    struct buf name = {0};
    if (!one_tree)
        add_neutral_name(&name, owner);
    for (const char *step = location + layout->anchors[owner].top; *step;) {
        const char *end = strchrnul(step + 1, '/');
        char *folder = xstrndup(location, (size_t)(end - location));
        if (is_neutral(&layout->anchors[0], folder))
            add_neutral_name(&name, 0);
        else if (is_neutral(&layout->anchors[owner], folder))
            add_neutral_name(&name, owner);
        else
            buf_add(&name, step, (size_t)(end - step));
        free(folder);
        step = end;
    }
    char *relative = xstrdup(name.len ? name.data + 1 : ".");
    buf_clear(&name);
    return relative;
}

void layout_clear(struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        free(layout->anchors[i].location);
        string_list_clear(&layout->anchors[i].spelled);
    }
    free(layout->anchors);
    *layout = (struct layout){0};
}
