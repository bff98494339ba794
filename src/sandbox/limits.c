#include "sandbox/limits.h"

#include "sandbox/cgroup.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define GIB (1024 * MIB)
#define DEFAULT_MEMORY (2 * GIB)
#define DEFAULT_TMP (512 * MIB)
enum { DEFAULT_PROCESSES = 1024 };

/* RLIMIT_DATA counts what is mapped, such as every thread's whole stack, and not what is used. */
#define DEFAULT_DATA (2 * DEFAULT_MEMORY)

static const char *const resource_names[RESOURCE_COUNT] = {"memory", "processes", "cpu"};

/* What an engine takes for itself, on top of the server's share; and which rlimits work in it. */
static const struct engine_traits {
    const char *name;
    size_t memory;
    unsigned tasks, tasks_per_process, tasks_per_core;
    bool limits_data;
    bool counts_tasks; /* apart from the user's other processes */
} engine_traits[] = {
    {"namespace", 4 * MIB, 3, 1, 0, true, true},   /* bubblewrap, and the init's two threads */
    {"gvisor", 128 * MIB, 192, 8, 4, false, true}, /* about 90 at rest, and 6 for a process */
    {NULL, 4 * MIB, 1, 1, 0, true, false},         /* host */
};

static const struct engine_traits *traits_of(const char *engine)
{
    const struct engine_traits *traits = engine_traits;
    while (traits->name && strcmp(traits->name, engine) != 0)
        traits++;
    return traits;
}

/* Before Linux 5.14, RLIMIT_NPROC counts a user's processes in all namespaces together. */
static bool kernel_counts_tasks_apart(void)
{
    struct utsname host;
    return uname(&host) == 0 && strverscmp(host.release, "5.14") >= 0;
}

static bool falls_to_rlimit(const struct engine_traits *traits, enum resource resource)
{
    if (cgroups_version(resource))
        return false;
    if (resource == RESOURCE_MEMORY)
        return traits->limits_data;
    return resource == RESOURCE_PROCESSES && traits->counts_tasks && kernel_counts_tasks_apart();
}

static const char *mechanism(const struct engine_traits *traits, enum resource resource)
{
    static const char *const by_version[] = {"none", "cgroup v1", "cgroup v2"};
    return falls_to_rlimit(traits, resource) ? "rlimit" : by_version[cgroups_version(resource)];
}

void limits_open(void)
{
    cgroups_open(getppid());
}

void limits_close(void)
{
    cgroups_close();
}

void limits_probe(struct limit_support out[RESOURCE_COUNT])
{
    cgroups_open(0);
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        out[i] = (struct limit_support){.name = resource_names[i],
                                        .mechanism = mechanism(traits_of("namespace"), i)};
        if (!cgroups_version(i))
            error_set(&out[i].fix, "%s", cgroups_obstacle(i));
    }
    cgroups_close();
}

static size_t amount_of(struct limits limits, enum resource resource)
{
    return (size_t[]){limits.memory, limits.processes, limits.cpu}[resource];
}

/* The obstacle says what an admin should run, so it is never for an agent. */
static bool check_stated(struct limits stated, bool for_admin, struct error *err)
{
    for (enum resource i = 0; i < RESOURCE_COUNT; i++)
        if (amount_of(stated, i) && !cgroups_version(i))
            return error_set(err, "limits.%s cannot be enforced: %s", resource_names[i],
                             for_admin ? cgroups_obstacle(i) : "the gateway has no cgroup for it");
    return true;
}

bool limits_check(struct limits stated, struct error *err)
{
    return check_stated(stated, true, err);
}

static void add_size(struct buffer *out, size_t bytes)
{
    static const char *const units[] = {"", "K", "M", "G"};
    size_t unit = 0;
    for (; unit + 1 < ARRAY_LEN(units) && bytes % KIB == 0; unit++)
        bytes /= KIB;
    buffer_printf(out, "%zu%s", bytes, units[unit]);
}

static void add_amount(struct buffer *out, struct limits limits, enum resource resource)
{
    if (resource == RESOURCE_MEMORY)
        add_size(out, limits.memory);
    else if (resource == RESOURCE_PROCESSES)
        buffer_add_number(out, limits.processes);
    else if (limits.cpu)
        buffer_printf(out, "%g", limits.cpu / 1000.0);
    else
        buffer_add(out, STR("shared"));
}

static void summarize(struct allowance *allowance, const struct engine_traits *traits, bool has_tmp)
{
    struct buffer *out = &allowance->summary;
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        buffer_printf(out, "%s%s ", i ? ", " : "", resource_names[i]);
        if (!cgroups_version(i) && !falls_to_rlimit(traits, i)) {
            buffer_add(out, STR("unlimited"));
            continue;
        }
        if (i == RESOURCE_MEMORY && allowance->data_rlimit) {
            add_size(out, allowance->data_rlimit);
            buffer_add(out, STR(" a process"));
        } else {
            add_amount(out, allowance->limits, i);
        }
        /* A run of limits in one cgroup version names it once. */
        if (i + 1 == RESOURCE_COUNT || !cgroups_version(i) ||
            cgroups_version(i) != cgroups_version(i + 1))
            buffer_printf(out, " (%s)", mechanism(traits, i));
    }
    if (has_tmp) {
        buffer_add(out, STR(", tmp "));
        add_size(out, allowance->scratch_bytes);
    }
}

bool allowance_make(struct allowance *out, const char *engine, struct limits stated,
                    struct error *err)
{
    if (!check_stated(stated, false, err))
        return false;
    const struct engine_traits *traits = traits_of(engine);
    out->limits = stated;
    out->scratch_bytes = stated.tmp ? stated.tmp : DEFAULT_TMP;
    if (!stated.memory) /* files in /tmp are memory, so a larger one needs more */
        out->limits.memory = DEFAULT_MEMORY + (stated.tmp > DEFAULT_TMP ? stated.tmp : 0);
    if (!stated.processes)
        out->limits.processes = DEFAULT_PROCESSES;
    if (falls_to_rlimit(traits, RESOURCE_MEMORY))
        out->data_rlimit = DEFAULT_DATA;
    if (falls_to_rlimit(traits, RESOURCE_PROCESSES))
        out->task_rlimit = DEFAULT_PROCESSES;
    summarize(out, traits, traits->name != NULL);

    struct limits whole = out->limits;
    whole.memory += traits->memory;
    whole.processes = whole.processes * traits->tasks_per_process + traits->tasks;
    if (traits->tasks_per_core)
        whole.processes += traits->tasks_per_core * (unsigned)get_nprocs();
    return cgroup_make(whole, &out->cgroup, err);
}

pid_t allowance_fork(struct allowance *allowance)
{
    return cgroup_fork(allowance->cgroup);
}

bool allowance_enter(const struct allowance *allowance, struct error *err)
{
    return cgroup_enter(allowance->cgroup, err);
}

void allowance_explain(const struct allowance *allowance, struct buffer *out)
{
    for (enum resource i = 0; i < RESOURCE_CPU; i++) {
        if (cgroup_breaches(allowance->cgroup, i) == 0)
            continue;
        buffer_printf(out, "; it ran out of %s (limits.%s is ", resource_names[i],
                      resource_names[i]);
        add_amount(out, allowance->limits, i);
        buffer_add_byte(out, ')');
    }
}

void allowance_free(struct allowance *allowance)
{
    cgroup_free(&allowance->cgroup);
    buffer_free(&allowance->summary);
}
