#include "base/memory.h"

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static void *or_stop(void *memory)
{
    if (!memory) {
        log_line("out of memory");
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    /* calloc passes by the thread's cache of small blocks, and takes a lock. */
    void *memory = reallocate(NULL, count, size);
    explicit_bzero(memory, count * size);
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return or_stop(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *copy_text(struct str text)
{
    char *copy = reallocate(NULL, text.len + 1, 1);
    if (text.len > 0)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return copy;
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return or_stop(len < 0 ? NULL : text);
}

static void *allocate_for_jansson(size_t size)
{
    return reallocate(NULL, size, 1);
}

void memory_setup(void)
{
    json_set_alloc_funcs(allocate_for_jansson, free);
}
