#include "worker/compile/cubin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/glue/glue.h"

/* A .nv.info section is a list of records: a format, an attribute, and 16 bits of value or size. */
enum {
    RECORD_HEAD_BYTES = 4,
    FORMAT_SIZED = 4,
    ATTRIBUTE_MAX_THREADS = 0x05,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_REGISTER_COUNT = 0x2f,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
    /* From sm_90 on, a kernel's shared section begins with the block that the driver reserves. */
    RESERVED_SHARED_BYTES = 1024,
    FIRST_TO_RESERVE = 90,
    /* From this version of the format on, the architecture is in the second byte of the flags. */
    ABI_WITH_MOVED_FLAGS = 8
};

struct bytes {
    const unsigned char *data;
    size_t len;
};

struct image {
    struct bytes file, section_headers, section_names, symbols, symbol_names;
    unsigned capability; /* 90 */
};

/* Empty unless it lies wholly inside. */
static struct bytes part_of(struct bytes whole, uint64_t offset, uint64_t len)
{
    if (!whole.data || offset > whole.len || len > whole.len - offset)
        return (struct bytes){0};
    return (struct bytes){whole.data + offset, len};
}

static bool read_item(struct bytes table, size_t index, void *item, size_t size)
{
    struct bytes found = part_of(table, index * size, size);
    if (found.data)
        memcpy(item, found.data, size);
    return found.data != NULL;
}

static bool is_named(struct bytes names, size_t offset, const char *prefix, const char *name)
{
    size_t prefix_len = strlen(prefix), name_len = strlen(name);
    struct bytes text = part_of(names, offset, prefix_len + name_len + 1);
    return text.data && memcmp(text.data, prefix, prefix_len) == 0 &&
           memcmp(text.data + prefix_len, name, name_len + 1) == 0;
}

static struct bytes contents_at(const struct image *image, size_t index)
{
    Elf64_Shdr section;
    if (!read_item(image->section_headers, index, &section, sizeof section))
        return (struct bytes){0};
    return part_of(image->file, section.sh_offset, section.sh_size);
}

static bool find_section(const struct image *image, const char *prefix, const char *name,
                         Elf64_Shdr *section)
{
    for (size_t i = 0; read_item(image->section_headers, i, section, sizeof *section); i++)
        if (is_named(image->section_names, section->sh_name, prefix, name))
            return true;
    return false;
}

static struct bytes contents_of(const struct image *image, const char *prefix, const char *name)
{
    Elf64_Shdr section;
    if (!find_section(image, prefix, name, &section))
        return (struct bytes){0};
    return part_of(image->file, section.sh_offset, section.sh_size);
}

/* Bytes that are no ELF file give an image without sections. */
static struct image open_image(const void *cubin, size_t len)
{
    struct image image = {.file = {cubin, len}};
    Elf64_Ehdr header;
    Elf64_Shdr table;
    if (!read_item(image.file, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return image;
    image.capability =
        header.e_flags >> (header.e_ident[EI_ABIVERSION] >= ABI_WITH_MOVED_FLAGS ? 8 : 0) & 0xff;
    image.section_headers =
        part_of(image.file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    image.section_names = contents_at(&image, header.e_shstrndx);
    if (find_section(&image, ".symtab", "", &table)) {
        image.symbols = part_of(image.file, table.sh_offset, table.sh_size);
        image.symbol_names = contents_at(&image, table.sh_link);
    }
    return image;
}

/* The index of a symbol, or 0. */
static size_t find_symbol(const struct image *image, const char *name, Elf64_Sym *symbol)
{
    for (size_t i = 1; read_item(image->symbols, i, symbol, sizeof *symbol); i++)
        if (is_named(image->symbol_names, symbol->st_name, "", name))
            return i;
    return 0;
}

/* Moves `records` past the next one with this attribute and `size` bytes, which go to `payload`. */
static bool next_record(struct bytes *records, int attribute, void *payload, size_t size)
{
    unsigned char head[RECORD_HEAD_BYTES];
    while (read_item(*records, 0, head, sizeof head)) {
        size_t len = head[0] == FORMAT_SIZED ? head[2] | head[3] << 8 : 0;
        struct bytes body = part_of(*records, sizeof head, len);
        *records = part_of(*records, sizeof head + len, records->len - sizeof head - len);
        if (head[1] == attribute && read_item(body, 0, payload, size))
            return true;
    }
    return false;
}

struct parameter_record {
    uint32_t unused;
    uint16_t ordinal, offset, large_bytes, shifted_bytes;
};

/* The records come in any order. A list with a gap is not understood, and so is left out. */
static void add_parameters(struct bytes section, cJSON *kernel)
{
    int sizes[PLAN_MAX_PARAMETERS] = {0}, count = 0;
    struct parameter_record record;
    for (int large = 0; large < 2; large++) {
        int attribute = large ? ATTRIBUTE_LARGE_PARAMETER : ATTRIBUTE_PARAMETER;
        for (struct bytes rest = section; next_record(&rest, attribute, &record, sizeof record);
             count++) {
            if (record.ordinal >= PLAN_MAX_PARAMETERS || count == PLAN_MAX_PARAMETERS)
                return;
            sizes[record.ordinal] = large ? record.large_bytes : record.shifted_bytes >> 2;
        }
    }
    for (int i = 0; i < count; i++)
        if (sizes[i] == 0)
            return;
    if (count > 0)
        json_set(kernel, "parameter_bytes", cJSON_CreateIntArray(sizes, count));
}

static void add_resources(const struct image *image, const char *name, cJSON *kernel)
{
    Elf64_Sym entry;
    size_t symbol = find_symbol(image, name, &entry);
    if (!symbol)
        return;
    struct bytes records = contents_of(image, ".nv.info", "");
    uint32_t count[2];
    while (next_record(&records, ATTRIBUTE_REGISTER_COUNT, count, sizeof count))
        if (count[0] == symbol)
            json_set_integer(kernel, "registers", count[1]);

    Elf64_Shdr shared;
    uint32_t shared_bytes = find_section(image, ".nv.shared.", name, &shared) ? shared.sh_size : 0;
    if (shared_bytes >= RESERVED_SHARED_BYTES && image->capability >= FIRST_TO_RESERVE)
        shared_bytes -= RESERVED_SHARED_BYTES;
    json_set_integer(kernel, "shared_bytes", shared_bytes);

    records = contents_of(image, ".nv.info.", name);
    add_parameters(records, kernel);
    uint32_t bounds[3];
    if (next_record(&records, ATTRIBUTE_MAX_THREADS, bounds, sizeof bounds))
        json_set_integer(kernel, "max_threads", (uint32_t)(bounds[0] * bounds[1] * bounds[2]));
}

cJSON *cubin_describe_kernel(const void *cubin, size_t len, const char *lowered_name)
{
    cJSON *kernel = cJSON_CreateObject();
    json_set_string(kernel, "name", lowered_name);
    struct image image = open_image(cubin, len);
    add_resources(&image, lowered_name, kernel);
    return kernel;
}

char *cubin_find_target(const void *cubin, size_t len, const char *variable)
{
    struct image image = open_image(cubin, len);
    Elf64_Sym pointer, target;
    Elf64_Shdr section;
    Elf64_Rel relocation; /* which is also how one with an addend begins */
    if (!find_symbol(&image, variable, &pointer))
        return NULL;
    for (size_t i = 0; read_item(image.section_headers, i, &section, sizeof section); i++) {
        size_t step = section.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof relocation;
        if ((section.sh_type != SHT_REL && section.sh_type != SHT_RELA) ||
            section.sh_info != pointer.st_shndx)
            continue;
        struct bytes all = contents_at(&image, i);
        for (size_t at = 0; read_item(part_of(all, at, step), 0, &relocation, sizeof relocation);
             at += step)
            if (relocation.r_offset == pointer.st_value &&
                read_item(image.symbols, ELF64_R_SYM(relocation.r_info), &target, sizeof target) &&
                target.st_name < image.symbol_names.len)
                return xstrndup((const char *)image.symbol_names.data + target.st_name,
                                image.symbol_names.len - target.st_name);
    }
    return NULL;
}

bool cubin_add_shared_bytes(const struct buf *cubin, const struct launch *launch, size_t member,
                            size_t index, cJSON *kernel, struct err *err)
{
    if (!launch->shared_source)
        return true;
    struct image image = open_image(cubin->data, cubin->len);
    char *name = xasprintf(GLUE_SHARED, member, index);
    Elf64_Sym variable;
    int64_t value = 0;
    if (find_symbol(&image, name, &variable))
        read_item(part_of(contents_at(&image, variable.st_shndx), variable.st_value, sizeof value),
                  0, &value, sizeof value);
    free(name);
    if (value < 1)
        return err_set(err, ERR_INPUT, "shared_bytes: %s is not a constant of 0 or more",
                       launch->shared_source);
    json_set_integer(kernel, "dynamic_shared_bytes", value - 1);
    return true;
}
