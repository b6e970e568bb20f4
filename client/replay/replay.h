/* `isotune replay`: runs a search strategy against a recorded space. No daemon, no GPU. */
#ifndef ISOTUNE_REPLAY_H
#define ISOTUNE_REPLAY_H

/* argv[0] is "replay". Returns the exit status. */
int command_replay(int argc, char **argv);

#endif
