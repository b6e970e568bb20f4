/* The worker's own process settings. All are best effort, and all last across exec. */
#ifndef ISOTUNE_SELF_H
#define ISOTUNE_SELF_H

/* Dies with its parent, adopts orphans, dumps no core, and is killed first if memory runs out. */
void self_become_worker(void);
/* Lowers the priority, so that a full compile pool delays neither the daemon nor a timing. */
void self_yield_to_others(void);

#endif
