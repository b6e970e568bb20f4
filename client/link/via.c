/* A stream to another machine, through a command such as ssh or srun. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/link/dial.h"
#include "client/process.h"

#define BLANKS " \t\n"

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *read_word(const char *at, struct buf *word)
{
    char quote = 0;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            buf_add(word, ++at, 1);
        else
            buf_add(word, at, 1);
    }
    return quote ? NULL : at;
}

bool split_words(const char *text, struct string_list *words, struct err *err)
{
    *words = (struct string_list){0};
    for (const char *at = text + strspn(text, BLANKS); *at; at += strspn(at, BLANKS)) {
        struct buf word = {0};
        at = read_word(at, &word);
        string_list_add(words, buf_text(&word));
        buf_clear(&word);
        if (!at) {
            string_list_clear(words);
            return err_set(err, ERR_INPUT, "a quote is not closed in: %s", text);
        }
    }
    return words->count > 0 || err_set(err, ERR_INPUT, "the command is empty");
}

int dial_via(const char *command, const char *const *tail, pid_t *child, struct err *err)
{
    struct string_list words;
    int ends[2] = {-1, -1};
    if (!split_words(command, &words, err)) {
        err_prefix(err, "--via");
        return -1;
    }
    for (; *tail; tail++)
        string_list_add(&words, *tail);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        /* It stays in our session, where ssh can ask for a password. */
        struct spawn_spec spec = {
            words.items, environ, {ends[1], ends[1], STDERR_FILENO, -1}, false, NULL};
        *child = process_start(&spec, err);
        close(ends[1]);
        if (*child < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0) {
            close(ends[0]);
            ends[0] = -1;
        }
    } else {
        err_errno(err, ERR_MACHINE, "cannot make a stream for --via");
    }
    string_list_clear(&words);
    return ends[0];
}
