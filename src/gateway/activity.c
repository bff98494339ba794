#include "gateway/activity.h"

#include "auth/token_text.h"
#include "base/memory.h"
#include "gateway/deed.h"
#include "gateway/relay.h"

#include <sys/socket.h>

#define SETTLE_AFTER (500 * MILLISECOND)
#define ROW_BYTES 256 /* besides its path */
#define MAX_REMEMBERED MIB

/* A socket holds a few hundred reports, so catching up reads all that came before it. */
enum { READS_PER_TURN = 64, READS_TO_CATCH_UP = 1024, MAX_REPORT = 4 * PATH_MAX };

/* Calls have budgets of their own, so this many rows of each are always kept. */
enum { FREE_ROWS = 16 };

/* For each principal: about 50,000 rows at once, and 50 a second from then on. */
static const struct budget_terms recorded_bytes = {.burst = 16 * MIB, .per_second = 16 * KIB};

struct row {
    int64_t id;
    uint64_t repeats; /* not yet on the record */
};

struct activity {
    struct gateway *gateway;
    struct principal *principal;
    char server[MAX_SERVER_NAME + 1];
    int64_t sandbox_id, call_id;
    struct buffer grants; /* each ends in a NUL */

    int reports;
    bool traced;      /* the reports are gVisor's, */
    uint32_t dropped; /* which has left out this many */
    struct event *readable, *settle_timer;

    struct map rows; /* of this call, by kind and path */
    size_t remembered;
    struct row excess; /* of this call: what the budget had no room for */
};

static void settle_row(struct str key, void *value, void *context)
{
    (void)key;
    struct row *row = value;
    const struct activity *self = context;
    if (row->repeats > 0)
        audit_add_repeats(self->gateway->admin.audit, row->id, take_as(row->repeats, 0));
}

static void settle(struct activity *self)
{
    map_each(&self->rows, settle_row, self);
    settle_row(NO_STR, &self->excess, self);
    recorder_flush_soon(self->gateway->recorder);
}

static void settle_due(ON_EVENT(self))
{
    settle(self);
}

static void forget_rows(struct activity *self)
{
    if (self->rows.count > 0 || self->excess.id)
        settle(self);
    map_clear(&self->rows, free);
    self->remembered = 0;
    self->excess.id = 0;
}

static int64_t add_row(struct activity *self, const char *kind, struct str path)
{
    AUTO_BUFFER struct buffer masked = {0};
    struct audit_activity record = {
        .origin = {str_from(self->principal->user), str_from(self->principal->client),
                   str_from(self->server), self->call_id, self->sandbox_id},
        .kind = kind,
        .path = path.data ? token_mask(path, &masked) : path,
    };
    return audit_add_activity(self->gateway->admin.audit, &record);
}

/* The budgets are apart, so that start-ups crowd out no call, and ordinary work no refusal. */
static bool afford(struct activity *self, const char *kind, size_t bytes)
{
    bool ordinary = !strcmp(kind, "read") || !strcmp(kind, "write");
    struct ledger *ledger = &self->principal->ledger;
    struct budget *opens = self->call_id ? &ledger->opens_in_calls : &ledger->other_opens;
    return (self->call_id && self->rows.count < FREE_ROWS) ||
           budget_spend(ordinary ? opens : &ledger->other_deeds, recorded_bytes, (int64_t)bytes,
                        clock_steady());
}

static void count_excess(struct activity *self, uint64_t count)
{
    if (!self->excess.id) {
        self->excess.id = add_row(self, "excess", NO_STR);
        count--;
    }
    self->excess.repeats += count;
}

static void note(struct activity *self, const char *kind, struct str path, uint64_t count)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_printf(&key, "%s ", kind);
    buffer_add(&key, path);
    struct row *row = map_get(&self->rows, buffer_str(&key));
    /* A count on its way to the record takes room too. */
    if ((!row || row->repeats == 0) && !afford(self, kind, ROW_BYTES + (row ? 0 : path.len))) {
        count_excess(self, count);
    } else if (row) {
        row->repeats += count;
    } else {
        if (self->remembered > MAX_REMEMBERED)
            forget_rows(self);
        self->remembered += ROW_BYTES + path.len;
        row = NEW(struct row);
        *row = (struct row){add_row(self, kind, path), count - 1};
        map_put(&self->rows, buffer_str(&key), row);
    }
    recorder_flush_soon(self->gateway->recorder);
    if (!evtimer_pending(self->settle_timer, NULL))
        timer_start(self->settle_timer, SETTLE_AFTER);
}

static bool is_granted(const struct activity *self, const struct deed *deed)
{
    for (size_t at = 0; at < self->grants.len; at += strlen(self->grants.data + at) + 1)
        if (deed_is_within(deed, self->grants.data + at))
            return true;
    return false;
}

static void take_report(struct activity *self, struct str report)
{
    struct deed deed = {0};
    uint32_t dropped = self->dropped;
    const char *kind = NULL;
    if (self->traced ? deed_read_trace(report, &deed, &dropped) : deed_read(report, &deed))
        kind = deed_kind(&deed, is_granted(self, &deed));
    else
        note(self, "unseen", STR("a report was malformed"), 1);
    if (kind)
        note(self, kind, buffer_str(&deed.path), 1);
    if (dropped > self->dropped) {
        note(self, "unseen", STR("gVisor dropped reports"), dropped - self->dropped);
        self->dropped = dropped;
    }
    buffer_free(&deed.path);
}

static void readable(ON_EVENT(self));

static void listen_to(struct activity *self, int reports)
{
    if (self->readable)
        event_free(TAKE(self->readable));
    close_slot(&self->reports);
    self->reports = reports;
    if (reports < 0)
        return;
    self->readable = event_new(self->gateway->loop, reports, EV_READ | EV_PERSIST, readable, self);
    event_add(self->readable, NULL);
}

/* Under gVisor the first message brings the socket that the trace points come on. */
static bool read_report(struct activity *self)
{
    char report[MAX_REPORT];
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } rights;
    struct msghdr packet = {
        .msg_iov = &(struct iovec){report, sizeof report},
        .msg_iovlen = 1,
        .msg_control = self->traced ? NULL : &rights,
        .msg_controllen = self->traced ? 0 : CMSG_LEN(sizeof(int)),
    };
    ssize_t got = recvmsg(self->reports, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got > 0 && packet.msg_controllen > 0) {
        int trace;
        memcpy(&trace, rights.room + CMSG_LEN(0), sizeof trace);
        self->traced = true;
        listen_to(self, trace);
    } else if (got > 0) {
        take_report(self, (struct str){report, (size_t)got});
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        listen_to(self, -1);
    }
    return got > 0;
}

static void read_reports(struct activity *self, int most)
{
    while (most-- > 0 && self->reports >= 0 && read_report(self)) {
    }
}

static void readable(ON_EVENT(self))
{
    read_reports(self, READS_PER_TURN);
}

void activity_catch_up(struct activity *activity)
{
    if (activity)
        read_reports(activity, READS_TO_CATCH_UP);
}

void activity_follow(struct activity *activity, const struct instance *instance)
{
    const struct relay *relay = instance ? relay_only(instance) : NULL;
    int64_t call_id = relay && relay->call ? relay->call->record_id : 0;
    if (activity && take_as(activity->call_id, call_id) != call_id)
        forget_rows(activity);
}

static void add_grants(struct buffer *grants, struct text_list paths)
{
    for (size_t i = 0; i < paths.count; i++)
        buffer_add(grants, (struct str){paths.items[i], strlen(paths.items[i]) + 1});
}

struct activity *activity_new(const struct instance *instance, int reports)
{
    struct activity *self = NEW(struct activity);
    self->gateway = instance->gateway;
    self->principal = instance->link->principal;
    memcpy(self->server, instance->link->name, sizeof self->server);
    self->sandbox_id = instance->record_id;
    const struct profile *profile = link_profile(instance->link, instance->bare);
    add_grants(&self->grants, profile->read);
    add_grants(&self->grants, profile->write);
    self->settle_timer = evtimer_new(self->gateway->loop, settle_due, self);
    self->reports = -1;
    listen_to(self, reports);
    return self;
}

void activity_free(struct activity **slot)
{
    AUTO_FREE struct activity *self = TAKE(*slot);
    if (!self)
        return;
    activity_catch_up(self);
    forget_rows(self);
    listen_to(self, -1);
    event_free(self->settle_timer);
    buffer_free(&self->grants);
}
