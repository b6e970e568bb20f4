/* Clocks, in seconds. */
#ifndef ISOTUNE_CLOCK_H
#define ISOTUNE_CLOCK_H

double clock_monotonic_s(void);
double clock_unix_s(void);

#endif
