/* Ctrl-C, SIGTERM and SIGHUP end the program at once, with 128 plus the signal's number. */
#ifndef ISOTUNE_INTERRUPT_H
#define ISOTUNE_INTERRUPT_H

#include <stdbool.h>
#include <sys/types.h>

/* With `json`, an error object is printed on the way out. */
void interrupt_install(bool json);
/* A child to pass the signal on to; 0 for none. */
void interrupt_forward_to(pid_t child);
/* Between these the end is put off, so that files and processes can be cleared away. They nest. */
void interrupt_hold(void);
void interrupt_release(void);
bool interrupt_is_pending(void);

#endif
