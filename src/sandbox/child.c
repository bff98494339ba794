#include "sandbox/child.h"

#include "base/memory.h"
#include "sandbox/descriptor.h"
#include "sandbox/init/plan.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

static void add_item(struct buffer *plan, enum plan_item kind, struct str text)
{
    buffer_add_byte(plan, (char)kind);
    buffer_add(plan, text);
    buffer_add_byte(plan, '\0');
}

static void add_items(struct buffer *plan, enum plan_item kind, struct strings list)
{
    for (size_t i = 0; i < list.count; i++)
        add_item(plan, kind, str_from(list.items[i]));
}

static void add_default_variable(struct buffer *plan, struct strings declared, const char *name,
                                 const char *value)
{
    AUTO_FREE char *variable = format_text("%s=%s", name, value);
    for (size_t i = 0; i < declared.count; i++)
        if (!strncmp(declared.items[i], variable, strlen(name) + 1))
            return;
    add_item(plan, PLAN_VARIABLE, str_from(variable));
}

static void add_if_writable(struct str path, void *value, void *plan)
{
    const struct mount *mount = value;
    if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_SCRATCH)
        add_item(plan, PLAN_WRITABLE, path);
}

static void add_guarded(struct str path, void *value, void *plan)
{
    (void)value;
    add_item(plan, PLAN_GUARDED, path);
}

static void add_number(struct buffer *plan, enum plan_item kind, size_t number)
{
    AUTO_FREE char *text = format_text("%zu", number);
    add_item(plan, kind, str_from(text));
}

static bool write_plan(const struct view *view, const struct sandbox_spec *spec,
                       const struct child_ends *ends, int *fd, struct error *err)
{
    AUTO_BUFFER struct buffer plan = {0};
    for (int i = 0; i < STDIO_COUNT; i++) {
        AUTO_FREE char *number = format_text("%d", pass_on(ends->stdio[i]));
        add_item(&plan, PLAN_STDIO, str_from(number));
    }
    add_number(&plan, PLAN_REPORTS, (size_t)pass_on(ends->reports));
    add_item(&plan, PLAN_PROGRAM, str_from(view->program));
    add_item(&plan, PLAN_ARGUMENT, str_from(view->program));
    add_items(&plan, PLAN_ARGUMENT, spec->args);
    add_items(&plan, PLAN_VARIABLE, spec->env);
    add_default_variable(&plan, spec->env, "HOME", view->home);
    add_default_variable(&plan, spec->env, "PATH", view->search_path.data);
    add_number(&plan, PLAN_DATA_LIMIT, view->allowance->data_rlimit);
    add_number(&plan, PLAN_TASK_LIMIT, view->allowance->task_rlimit);
    map_each(&view->mounts, add_if_writable, &plan);
    map_each(&view->guarded, add_guarded, &plan);
    return sealed_file("plan", buffer_str(&plan), fd, err);
}

/* Leaves behind the launcher's session, signals, working folder and descriptors. */
static bool detach(int control, struct error *err)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    int null = open("/dev/null", O_RDWR);
    if (dup2(control, STDERR_FILENO) < 0 || null < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0 || setsid() < 0 || chdir("/") < 0 ||
        close_range(STDIO_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return error_errno(err, "cannot set up the sandbox's process");
    return true;
}

/* A grant that the sandbox's user cannot even open is better refused now than at the first call. */
static bool check_rights(const struct view *view, struct error *err)
{
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++) {
        const struct mount *mount = *next;
        if (mount->granted && mount->folder && faccessat(mount->fd, ".", X_OK, 0) < 0)
            return error_errno(err, "cannot mount %s for uid %u", mount->path, geteuid());
    }
    return true;
}

static bool make_view(struct view *view, const struct engine *engine,
                      const struct sandbox_spec *spec, struct error *err)
{
    if (engine->unconfined)
        return view_build_unconfined(view, spec, err);
    return view_build(view, spec, err) && (geteuid() != 0 || view_stage(view, spec->account, err));
}

static bool run(const struct engine *engine, const struct sandbox_spec *spec, struct view *view,
                const struct child_ends *ends, struct error *err)
{
    AUTO_CLOSE int plan = -1;
    if (!allowance_enter(view->allowance, err) || !detach(ends->control, err) ||
        !make_view(view, engine, spec, err) || !account_become(spec->account, err) ||
        !check_rights(view, err) || !write_plan(view, spec, ends, &plan, err))
        return false;
    prctl(PR_SET_PDEATHSIG, 0); /* from here on, the control socket is the lifeline */
    return engine->become(view, plan, err);
}

void child_run(const struct engine *engine, const struct sandbox_spec *spec,
               const struct allowance *allowance, const struct child_ends *ends, pid_t launcher)
{
    struct error err = {0};
    struct view view = {.allowance = allowance};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher ||
        run(engine, spec, &view, ends, &err))
        _exit(EXIT_FAILURE);
    if (view.has_foreign_names)
        dprintf(ends->control, "%cits sandbox cannot be made%c%s", CONTROL_REASON, CONTROL_DETAIL,
                err.message);
    else
        dprintf(ends->control, "%c%s", CONTROL_REASON, err.message);
    _exit(EXIT_FAILURE);
}
