#include "worker/cuda/support.h"

/* mk/embedded.mk tells Make about these files. */
__asm__(".pushsection .rodata\n"
        ".globl isotune_support_text\n"
        ".hidden isotune_support_text\n"
        "isotune_support_text:\n"
        ".incbin \"common/job/element.h\"\n"
        ".incbin \"common/policy/comparison.h\"\n"
        ".incbin \"worker/run/task.h\"\n"
        ".incbin \"worker/cuda/support.cu\"\n"
        ".byte 0\n"
        ".popsection");
extern const char isotune_support_text[] __attribute__((visibility("hidden")));

const char *cuda_support_source(void)
{
    return isotune_support_text;
}
