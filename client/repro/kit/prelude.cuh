// What a source may use without an include when isotune compiles it.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

// nvcc expands no macro in `#pragma unroll`, so such lines in src/ were changed to this.
#define REPRO_PRAGMA(text) _Pragma(#text)
#define REPRO_UNROLL(count) REPRO_PRAGMA(unroll(count))
