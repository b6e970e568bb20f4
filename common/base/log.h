/* One line a message on standard error, with priority prefixes when that is the journal. */
#ifndef ISOTUNE_LOG_H
#define ISOTUNE_LOG_H

void log_init(const char *program);
/* Control characters in the message are replaced, so that it cannot forge a line. */
void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
