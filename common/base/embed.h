/* Files of the source tree as strings. mk/embedded.mk tells Make which objects hold which. */
#ifndef ISOTUNE_EMBED_H
#define ISOTUNE_EMBED_H

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n"              \
            ".incbin \"" path "\"\n.byte 0\n.popsection");                                         \
    extern const char(name)[] __attribute__((visibility("hidden")))

#endif
