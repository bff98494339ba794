/* What the launcher and a sandbox's init say to each other. */
#ifndef SANDBOX_INIT_PLAN_H
#define SANDBOX_INIT_PLAN_H

/* The init's first argument is the descriptor of its plan: a run of NUL-terminated strings, each
 * led by one of these letters. Unlike a command line, it shows in no process listing. */
enum plan_item {
    PLAN_STDIO = 's',   /* a descriptor; three of them, in order */
    PLAN_REPORTS = 'r', /* a descriptor, for what the server does */
    PLAN_PROGRAM = 'p',
    PLAN_ARGUMENT = 'a',
    PLAN_VARIABLE = 'v',
    PLAN_WRITABLE = 'w',
    PLAN_GUARDED = 'g',    /* a path that must be absent, or covered by a mount */
    PLAN_DATA_LIMIT = 'D', /* RLIMIT_DATA, or 0 */
    PLAN_TASK_LIMIT = 'T', /* RLIMIT_NPROC, or 0 */
};

/* A second argument gives the init another role than process 1 of a namespace sandbox. */
#define ROLE_HOST "host"     /* it has no namespaces and makes no walls */
#define ROLE_WARDEN "warden" /* outside gVisor: it runs the runsc command that follows */
#define ROLE_GUEST "guest"   /* inside gVisor; this is its only argument */

#define WARDEN_VIEW "/view"
#define GUEST_INIT "/run/postern/init"
#define GUEST_FILTER "/run/postern/filter"

/* The init's standard error is the control socket. All other bytes from the sandbox's side are
 * words on why it ended. Agents are told the reason, which is in Postern's own words. The rest,
 * such as an engine's complaints and names that a server chose, is detail for the log. */
enum control_byte {
    CONTROL_REASON = 0,    /* a reason follows; no path or name can hold this byte */
    CONTROL_STARTED = 1,   /* from the init */
    CONTROL_TERMINATE = 2, /* to the init */
    CONTROL_DETAIL = 3,    /* the reason is over */
};

#endif
