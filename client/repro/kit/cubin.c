/* Only the compiler knows a kernel's mangled name. It leaves it in the relocation of a pointer. */
#include <elf.h>
#include <string.h>

#include "repro.h"

static const Elf64_Sym *find_symbol(const Elf64_Sym *symbols, size_t count, const char *names,
                                    const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names + symbols[i].st_name, name) == 0)
            return &symbols[i];
    return NULL;
}

const char *cubin_target_of(const char *image, const char *pointer)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type != SHT_REL && section->sh_type != SHT_RELA)
            continue;
        const Elf64_Shdr *table = &sections[section->sh_link];
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
        const char *names = image + sections[table->sh_link].sh_offset;
        const Elf64_Sym *own = find_symbol(symbols, table->sh_size / sizeof *own, names, pointer);
        if (!own || own->st_shndx != section->sh_info)
            continue;
        size_t step = section->sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (size_t at = 0; at < section->sh_size; at += step) {
            const Elf64_Rel *entry = (const Elf64_Rel *)(image + section->sh_offset + at);
            if (entry->r_offset == own->st_value)
                return names + symbols[ELF64_R_SYM(entry->r_info)].st_name;
        }
    }
    return NULL;
}

long long cubin_value_of(const char *image, const char *variable)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    long long value = 0;
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB)
            continue;
        const Elf64_Sym *own =
            find_symbol((const Elf64_Sym *)(image + table->sh_offset), table->sh_size / sizeof *own,
                        image + sections[table->sh_link].sh_offset, variable);
        if (own && sections[own->st_shndx].sh_type != SHT_NOBITS)
            memcpy(&value, image + sections[own->st_shndx].sh_offset + own->st_value, sizeof value);
    }
    return value;
}
