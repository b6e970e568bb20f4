/*
 * The host side of a launcher's shared object, after prototype.cuh. The link must wrap `exit` and
 * `cudaGetLastError` (GLUE_LINK_OPTIONS).
 */
#include <exception>
#include <stdio.h>
#include <stdlib.h>

#define ISOTUNE_EXPORT __attribute__((visibility("default")))

namespace isotune_glue
{

template <bool IsByAddress, class T> struct value {
    static T &isotune_at(void **slot)
    {
        return *static_cast<T *>(*slot);
    }
};
template <class T> struct value<true, T *> {
    static T *isotune_at(void **slot)
    {
        return static_cast<T *>(*slot);
    }
};

/* A struct goes by its address to a parameter that is a pointer. */
template <class Prototype, int Index, bool IsStruct>
using isotune_argument = value<IsStruct, type_of<Prototype, Index>>;

/* In `call(), isotune_result{report}`, one of these takes what the call returned, unless that is
 * void. */
struct isotune_result {
    isotune_report *report;
};
template <bool IsEnum> struct status {
    template <class T> static long long of(const T &)
    {
        return 0;
    }
};
template <> struct status<true> {
    template <class T> static long long of(T returned)
    {
        return static_cast<long long>(returned);
    }
};
template <class T> void operator,(const T &returned, isotune_result to)
{
    to.report->status = status<__is_enum(T)>::of(returned);
}
inline void operator,(cudaError_t returned, isotune_result to)
{
    to.report->error = returned;
}

static int taken_error;

static void add_errors(isotune_report *report)
{
    if (!report->error)
        report->error = cudaPeekAtLastError();
    report->last_error = report->error ? report->error : taken_error;
    report->error_text = cudaGetErrorString(static_cast<cudaError_t>(report->last_error));
}

static void call(isotune_entry *entry, void **arguments, isotune_report *report)
{
    const char *text = "";
    taken_error = 0;
    try {
        entry(arguments, report);
        return add_errors(report);
    } catch (const std::exception &thrown) {
        snprintf(report->exception, sizeof report->exception, "%s", thrown.what());
    } catch (const char *thrown) {
        text = thrown;
    } catch (...) {
        text = "something that is no std::exception";
    }
    if (*text)
        snprintf(report->exception, sizeof report->exception, "%s", text);
    report->has_thrown = 1;
    add_errors(report);
}

} // namespace isotune_glue

extern "C" {
ISOTUNE_EXPORT struct isotune_library isotune_library = {isotune_glue::call,
                                                         isotune_glue::add_errors, nullptr};

cudaError_t __real_cudaGetLastError(void);

/* Code that checks for an error clears it too, just before it gives up. */
cudaError_t __wrap_cudaGetLastError(void)
{
    cudaError_t error = __real_cudaGetLastError();
    if (error != cudaSuccess)
        isotune_glue::taken_error = error;
    return error;
}

/* No exit handler runs: the runtime's would hide the cause, and may hang after a fault. */
void __wrap_exit(int status)
{
    if (isotune_library.on_exit)
        isotune_library.on_exit();
    fflush(nullptr);
    _Exit(status);
}
}
