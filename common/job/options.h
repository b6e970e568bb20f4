/* Which options a CUDA job may give to NVRTC and to nvcc. */
#ifndef ISOTUNE_JOB_OPTIONS_H
#define ISOTUNE_JOB_OPTIONS_H

#include "common/job/job.h"

/* -D or -U, whose text is the user's own and may hold anything. */
bool option_is_macro(const char *option);
/* Whether only a link has any use for it. */
bool option_is_for_linker(const char *option);
/* Whether nvcc takes the next word as its value, as in `-Xptxas -v`. */
bool option_takes_value(const char *option);
/* What nvcc needs to be told, and NVRTC does anyway. */
bool option_is_needless_for_nvrtc(const char *option);
bool option_suits_nvrtc(const char *option);
bool option_suits_nvcc(const char *option);
/* False with ERR_INPUT, and what to do instead, unless it suits NVRTC. */
bool option_check_for_nvrtc(const char *option, struct err *err);
/* The same for any of the job's compilers. A C job may have any option. */
bool option_check(const struct job *job, const char *option, struct err *err);

/* Whether it holds "{NAME}" for that parameter. A macro's braces are its own. */
bool option_uses(const struct job *job, const char *option, size_t parameter);
/* With the config's values in those places. The caller frees it. */
char *option_expand(const struct job *job, const char *option, const uint32_t *config);

#endif
