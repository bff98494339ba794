#include "gateway/deliberation.h"

#include "base/memory.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct deliberation {
    struct call *call; /* NULL once it no longer waits */
    struct chamber *chamber;
    bool decided;
    TAILQ_ENTRY(deliberation) entry;

    /* The thread's, while this is the chamber's `current`. */
    struct policy *policy;
    const struct policy_client *client;
    const struct policy_server *server;
    struct parcel *parcel;
    char *name;
    struct question question;
    struct verdict verdict;
};

/* Runs one deliberation at a time, so that they cost the other callers at most one core. */
struct chamber {
    TAILQ_HEAD(, deliberation) waiting;
    struct deliberation *current;
    pthread_t thread;
    int done_fd;
    struct event *done;
};

static void deliberation_free(struct deliberation *self)
{
    policy_release(&self->policy);
    parcel_release(&self->parcel);
    free(self->name);
    free(self);
}

static void weigh(struct deliberation *self)
{
    CLEANUP(access_free)
    struct access *access = access_new(self->policy, self->client, self->server);
    policy_decide(access, &self->question, &self->verdict);
}

static void *run(void *context)
{
    const struct chamber *chamber = context;
    weigh(chamber->current);
    eventfd_write(chamber->done_fd, 1);
    return NULL;
}

static void hand_down(struct deliberation *self)
{
    self->decided = true;
    if (self->call)
        principal_wake(self->call->caller.principal);
    else
        deliberation_free(self);
}

static void start_next(struct chamber *chamber)
{
    while (!chamber->current && (chamber->current = TAILQ_FIRST(&chamber->waiting))) {
        TAILQ_REMOVE(&chamber->waiting, chamber->current, entry);
        if (!chamber->done || pthread_create(&chamber->thread, NULL, run, chamber) != 0) {
            weigh(chamber->current); /* slow for the others, but no less right */
            hand_down(TAKE(chamber->current));
        }
    }
}

static void finish(ON_EVENT(context))
{
    struct chamber *chamber = context;
    eventfd_t count;
    pthread_join(chamber->thread, NULL);
    eventfd_read(chamber->done_fd, &count);
    hand_down(TAKE(chamber->current));
    start_next(chamber);
}

static struct chamber *chamber_of(struct gateway *gateway)
{
    if (!gateway->chamber) {
        gateway->chamber = NEW(struct chamber);
        TAILQ_INIT(&gateway->chamber->waiting);
    }
    struct chamber *chamber = gateway->chamber;
    if (!chamber->done && (chamber->done_fd = eventfd(0, EFD_CLOEXEC)) >= 0) {
        chamber->done =
            event_new(gateway->loop, chamber->done_fd, EV_READ | EV_PERSIST, finish, chamber);
        event_add(chamber->done, NULL);
    }
    return chamber;
}

static struct deliberation *deliberation_new(struct call *call, const struct question *question)
{
    struct gateway *gateway = gateway_of(call);
    struct deliberation *self = NEW(struct deliberation);
    *self = (struct deliberation){
        .call = call,
        .chamber = chamber_of(gateway),
        .policy = policy_retain(gateway->admin.policy),
        .client = call->caller.principal->rules,
        .server = call->link->server,
        .parcel = parcel_retain(call->parcel),
        .name = copy_text(question->name),
        .question = *question,
    };
    self->question.name.data = self->name;
    TAILQ_INSERT_TAIL(&self->chamber->waiting, self, entry);
    start_next(self->chamber);
    return self;
}

bool deliberate(struct call *call, const struct question *question, struct verdict *verdict)
{
    const struct deliberation *self = call->deliberation;
    if (self &&
        (self->server != call->link->server || !str_equal(self->question.name, question->name)))
        deliberation_drop(&call->deliberation);
    if (!call->deliberation)
        call->deliberation = deliberation_new(call, question);
    if (call->deliberation->decided)
        *verdict = call->deliberation->verdict;
    return call->deliberation->decided;
}

void deliberation_drop(struct deliberation **slot)
{
    struct deliberation *self = TAKE(*slot);
    if (!self)
        return;
    self->call = NULL;
    if (self == self->chamber->current)
        return;
    if (!self->decided)
        TAILQ_REMOVE(&self->chamber->waiting, self, entry);
    deliberation_free(self);
}

void deliberations_stop(struct gateway *gateway)
{
    AUTO_FREE struct chamber *chamber = TAKE(gateway->chamber);
    if (!chamber || !chamber->done)
        return;
    if (chamber->current)
        finish(-1, 0, chamber);
    event_free(chamber->done);
    close(chamber->done_fd);
}
