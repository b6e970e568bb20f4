/* The CUDA back end's own kernels, which are compiled once as the `support` unit. */
#ifndef ISOTUNE_SUPPORT_H
#define ISOTUNE_SUPPORT_H

/* CUDA C++ that includes nothing; every kernel in it is extern "C". */
const char *cuda_support_source(void);

#endif
