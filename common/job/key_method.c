/* Results that were checked and timed by an earlier method. */
#include "common/job/key.h"

#include <string.h>

/* A later method may know more of the toolchain. */
static bool has_all_of(const cJSON *object, const cJSON *wanted)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, wanted) {
        const cJSON *own = json_get(object, member->string);
        bool is_same = strcmp(member->string, "toolchain") == 0 ? has_all_of(own, member)
                                                                : json_equal(own, member);
        if (!is_same && strcmp(member->string, "method") != 0)
            return false;
    }
    return true;
}

bool key_is_earlier_method(const cJSON *old_parts, const cJSON *parts)
{
    return cJSON_IsObject(old_parts) && json_integer(old_parts, "method", 1) < KEY_METHOD &&
           has_all_of(parts, old_parts);
}

void key_mark_earlier_method(cJSON *answer)
{
    if (json_integer(answer, "method", 1) >= KEY_METHOD)
        return;
    json_set_flag(answer, "predates_checks", true);
    if (!json_get(answer, "best"))
        return;
    cJSON *warnings = json_ensure_array(answer, "warnings");
    cJSON_AddItemToArray(
        warnings, cJSON_CreateString("this winner predates the stricter checks; "
                                     "isotune tune checks and times again, starting from it"));
}
