/* Deciding a job from its final. */
#ifndef ISOTUNE_DAEMON_TUNE_CROWN_H
#define ISOTUNE_DAEMON_TUNE_CROWN_H

struct tuning;

/* Writes the winner, ties and speed-up into the verdict, and ends the job. */
void crown(struct tuning *tuning);

#endif
