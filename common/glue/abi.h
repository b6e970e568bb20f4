/* What the generated C++ and the C that drives it agree on. This file is both. */
#ifndef ISOTUNE_GLUE_ABI_H
#define ISOTUNE_GLUE_ABI_H

/* The kinds of a function's parameters, as bits. */
enum {
    ISOTUNE_POINTER = 1,
    ISOTUNE_STREAM = 2,
    ISOTUNE_INTEGER = 4,
    ISOTUNE_UINT64 = 8, /* which may stand for an address */
    ISOTUNE_FLOAT = 16,
    ISOTUNE_OBJECT = 32,
    ISOTUNE_OBJECT_POINTER = 64 /* only asked for: a pointer to an object of the given size */
};

/* How a call of a host function ended. It starts as zero. */
struct isotune_report {
    int has_thrown;
    int took_arguments;
    long long status; /* what it returned, if that is an enum */
    int error;        /* the runtime's, if one is pending or was returned */
    int last_error;   /* that, or else the last that the function itself took from the runtime */
    const char *error_text;
    char exception[512];
};

typedef void isotune_entry(void **arguments, struct isotune_report *report);

/* What a launcher's shared object exports, beside its entries, as `isotune_library`. */
struct isotune_library {
    /* Catches what the entry throws, and adds the runtime's errors to the report. */
    void (*call)(isotune_entry *entry, void **arguments, struct isotune_report *report);
    /* Adds those alone, for a function that never returns. */
    void (*add_errors)(struct isotune_report *report);
    /* For the loader to set. It is told before the user's code ends the process by `exit`. */
    void (*on_exit)(void);
};

#endif
