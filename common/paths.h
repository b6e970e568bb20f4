/* Where the socket and the state are when nobody names them. The caller frees each result. */
#ifndef ISOTUNE_PATHS_H
#define ISOTUNE_PATHS_H

#define PATHS_SYSTEM_SOCKET "/run/isotune/isotune.sock"

/*
 * In $XDG_RUNTIME_DIR/isotune, else in /tmp/isotune-UID; the folder is made. With ISOTUNE_STATE
 * set, the name is that state's own, so that two states never share a daemon. NULL if there is no
 * such folder that only this user can enter.
 */
char *paths_user_socket(void);
/* A file of that name in the same folder, or NULL. */
char *paths_user_runtime(const char *name);
/* ISOTUNE_STATE, else isotune in the XDG state folder. Absolute, not made, and never NULL. */
char *paths_user_state(void);

#endif
