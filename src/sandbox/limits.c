#include "sandbox/limits.h"

#include <unistd.h>

#define DEFAULT_MEMORY (2048 * MIB)
#define DEFAULT_TMP (512 * MIB)
enum { DEFAULT_PROCESSES = 1024 };

void limits_open(void)
{
}

void limits_close(void)
{
}

bool allowance_make(struct allowance *out, const char *engine, struct limits stated,
                    struct error *err)
{
    (void)engine;
    if (stated.memory || stated.processes || stated.cpu)
        return error_set(err, "limits on memory, processes and cpu need a cgroup");
    out->scratch_bytes = stated.tmp ? stated.tmp : DEFAULT_TMP;
    out->data_rlimit = DEFAULT_MEMORY;
    out->task_rlimit = DEFAULT_PROCESSES;
    buffer_printf(&out->summary, "rlimits");
    return true;
}

pid_t allowance_fork(struct allowance *allowance)
{
    (void)allowance;
    return fork();
}

bool allowance_enter(const struct allowance *allowance, struct error *err)
{
    (void)allowance, (void)err;
    return true;
}

void allowance_explain(const struct allowance *allowance, struct buffer *out)
{
    (void)allowance, (void)out;
}

void allowance_free(struct allowance *allowance)
{
    buffer_free(&allowance->summary);
}
