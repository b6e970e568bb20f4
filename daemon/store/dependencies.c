#include "daemon/store/dependencies.h"

#include <string.h>

#include "common/base/hash.h"

void dependencies_append(cJSON *list, const char *name, const char *digest)
{
    cJSON_AddItemToArray(list, cJSON_CreateStringArray((const char *[]){name, digest}, 2));
}

static bool is_text(const cJSON *item, size_t max_bytes)
{
    return cJSON_IsString(item) && strlen(item->valuestring) <= max_bytes;
}

bool dependencies_are_valid(const cJSON *list)
{
    if (list && (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > MAX_DEPENDENCIES))
        return false;
    const cJSON *pair;
    cJSON_ArrayForEach (pair, list)
        if (!cJSON_IsArray(pair) || cJSON_GetArraySize(pair) != 2 ||
            !is_text(pair->child, MAX_DEPENDENCY_NAME_BYTES) ||
            !is_text(pair->child->next, sizeof(struct digest) - 1))
            return false;
    return true;
}

void dependencies_add(struct db *db, int64_t job, const cJSON *list, bool are_imported)
{
    if (list && list->child)
        db_run(db,
               "INSERT INTO dependencies SELECT ?, json_extract(value, '$[0]'),"
               " json_extract(value, '$[1]'), ? FROM json_each(?) WHERE true"
               " ON CONFLICT DO UPDATE SET imported = 0 WHERE imported > excluded.imported",
               "inJ", job, are_imported, list);
}

cJSON *dependencies_of(struct db *db, int64_t job, bool mark_imported)
{
    sqlite3_stmt *query = db_query(
        db, "SELECT name, digest, imported FROM dependencies WHERE job = ? ORDER BY name, digest",
        "i", job);
    cJSON *list = cJSON_CreateArray();
    while (db_row(db, query)) {
        const char *items[] = {db_text(query, 0), db_text(query, 1), "imported"};
        bool is_marked = mark_imported && sqlite3_column_int(query, 2);
        cJSON_AddItemToArray(list, cJSON_CreateStringArray(items, is_marked ? 3 : 2));
    }
    return list;
}
