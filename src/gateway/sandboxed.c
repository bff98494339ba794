#include "gateway/sandboxed.h"

#include "base/memory.h"
#include "gateway/activity.h"
#include "gateway/budget.h"
#include "gateway/link.h"
#include "gateway/server_log.h"
#include "mcp/lines.h"

#include <fcntl.h>

#define READ_STEP (64 * KIB)
#define LARGE_PIPE MIB
#define LARGE_LINE (32 * KIB)
#define MAX_ERROR_LINE (4 * KIB)
#define NOISE_PAUSE (50 * MILLISECOND)

/* Output that answers no request is read no faster than this, so that it starves nobody. */
static const struct budget_terms noise_terms = {.burst = 16 * MIB, .per_second = 16 * MIB};
enum { NOISE_PER_LINE = 256, LAST_READS = 32 };

struct pipe_end {
    int fd;
    struct event *event;
    bool large;
};

/* Lasts until the launcher says that the sandbox has ended. */
struct sandboxed {
    struct transport transport;
    struct gateway *gateway;
    struct principal *principal;
    char server[MAX_SERVER_NAME + 1];
    uint64_t id;
    int64_t record_id;
    char *end_reason; /* if the gateway ended it */

    struct pipe_end input, output, errors;
    struct activity *activity; /* NULL until it has started */
    struct evbuffer *queue;
    struct lines lines;
    struct buffer error_line;
    struct budget noise;
    bool paused;
    struct event *write_timer, *pause_timer;
};

static struct str id_key(const uint64_t *id)
{
    return (struct str){(const char *)id, sizeof *id};
}

static void pipe_close(struct pipe_end *end)
{
    if (end->event)
        event_free(TAKE(end->event));
    close_slot(&end->fd);
}

/* Each user has only so much pipe memory, so a pipe grows once it has carried a large message. */
static void pipe_enlarge(struct pipe_end *end)
{
    if (!take_as(end->large, true))
        fcntl(end->fd, F_SETPIPE_SZ, (int)LARGE_PIPE);
}

static void write_queue(ON_EVENT(context))
{
    struct sandboxed *self = context;
    /* With nothing to write, evbuffer_write fails and leaves an old errno. */
    if (self->input.fd < 0 || evbuffer_get_length(self->queue) == 0)
        return;
    if (evbuffer_get_length(self->queue) > READ_STEP)
        pipe_enlarge(&self->input);
    if (evbuffer_write(self->queue, self->input.fd) < 0 && errno == EPIPE) {
        pipe_close(&self->input);
        launcher_end(self->gateway->launcher, self->id, false);
    } else if (evbuffer_get_length(self->queue) > 0) {
        event_add(self->input.event, NULL);
    }
}

static void send_message(struct transport *transport, const struct outgoing *message,
                         const struct query *query)
{
    (void)query;
    struct sandboxed *self = (struct sandboxed *)transport;
    /* Once a turn is enough: nothing is written until its end. */
    if (!evtimer_pending(self->write_timer, NULL))
        activity_catch_up(self->activity);
    activity_follow(self->activity, transport->instance);
    outgoing_enqueue(message, self->queue);
    evbuffer_add(self->queue, "\n", 1);
    run_soon(self->write_timer);
}

static void set_reading(struct sandboxed *self, bool reading)
{
    self->paused = !reading;
    struct event *events[] = {self->output.event, self->errors.event};
    for (size_t i = 0; i < ARRAY_LEN(events); i++) {
        if (events[i] && reading)
            event_add(events[i], NULL);
        else if (events[i])
            event_del(events[i]);
    }
}

static void count_noise(struct sandboxed *self, size_t bytes)
{
    if (self->paused ||
        budget_spend(&self->noise, noise_terms, (int64_t)(bytes + NOISE_PER_LINE), clock_steady()))
        return;
    set_reading(self, false);
    timer_start(self->pause_timer, NOISE_PAUSE);
}

static void log_noise(struct sandboxed *self, struct str line)
{
    server_log_add(self->gateway, self->server, self->principal, line);
    count_noise(self, line.len);
}

/* Fails the request that an unusable line was meant to answer, which would otherwise hang. */
static void discard_line(struct sandboxed *self, struct str line, const char *reason)
{
    struct instance *instance = self->transport.instance;
    if (instance && str_starts_with(str_trim(line), STR("{"))) {
        count_noise(self, instance->busy * NOISE_PER_LINE);
        TAILQ_FOREACH_SAFE (query, &instance->running, entry) {
            struct number_id id;
            if (line_answers(line, number_id(&id, query->id))) {
                server_log_add(self->gateway, self->server, self->principal, str_from(reason));
                query_fail(query, reason);
                return;
            }
        }
    }
    log_noise(self, line);
}

static void take_line(struct sandboxed *self, enum line_kind kind, struct str line,
                      struct error *err)
{
    struct instance *instance = self->transport.instance;
    CLEANUP(parcel_release) struct parcel *parcel = NULL;
    if (kind == LINE_TOO_LONG) {
        error_set(err, "its reply is larger than max_message, which is %zu bytes",
                  self->lines.limit);
    } else if (kind == LINE_NOISE) {
        error_wrap(err, "its reply is not valid JSON");
    } else {
        if (line.len >= LARGE_LINE) {
            parcel = parcel_new(&self->principal->buffered);
            parcel->bytes = lines_take_storage(&self->lines);
            parcel_charge(parcel);
        }
        size_t running = instance->busy;
        if (instance_receive(instance, line, &self->lines.scanner, parcel, err)) {
            if (instance->busy == running)
                count_noise(self, line.len);
            return;
        }
        error_wrap(err, "its reply is not valid JSON-RPC");
    }
    discard_line(self, line, err->message);
}

/* Returns false if there is nothing more to read for now. */
static bool read_into(struct pipe_end *end, struct buffer *buffer, size_t step)
{
    ssize_t got = end->fd < 0 ? -1 : read(end->fd, buffer_reserve(buffer, step), step);
    if (got == 0)
        pipe_close(end);
    if (got > 0)
        buffer->len += (size_t)got;
    return got > 0;
}

/* A pause takes effect between lines, since one read can bring tens of thousands. The last lines of
 * a sandbox that has ended cannot wait. */
static void take_lines(struct sandboxed *self)
{
    self->lines.limit = policy_of(self->gateway)->max_message;
    struct str line;
    struct error err;
    activity_catch_up(self->activity);
    for (enum line_kind kind; self->transport.instance && (!self->paused || !self->id) &&
                              (kind = lines_next(&self->lines, &line, &err)) != LINE_NONE;)
        take_line(self, kind, line, &err);
    activity_follow(self->activity, self->transport.instance);
}

static void end_pause(ON_EVENT(context))
{
    struct sandboxed *self = context;
    set_reading(self, true);
    if (self->lines.bytes.len > 0)
        take_lines(self);
}

static bool read_output(struct sandboxed *self)
{
    struct lines *lines = &self->lines;
    if (lines->bytes.len >= READ_STEP)
        pipe_enlarge(&self->output);
    if (!read_into(&self->output, &lines->bytes,
                   lines->bytes.len < READ_STEP ? READ_STEP : 4 * READ_STEP))
        return false;
    take_lines(self);
    if (lines->too_long)
        count_noise(self, READ_STEP / 16);
    if (lines->bytes.len == 0 && lines->bytes.capacity > 2 * READ_STEP)
        buffer_free(&lines->bytes);
    return true;
}

static bool read_errors(struct sandboxed *self)
{
    bool more = read_into(&self->errors, &self->error_line, MAX_ERROR_LINE * 4);
    struct str rest = buffer_str(&self->error_line);
    for (struct str line; str_split(rest, STR("\n"), &line, &rest);)
        log_noise(self, line);
    if (rest.len > MAX_ERROR_LINE || (rest.len > 0 && self->errors.fd < 0))
        log_noise(self, take_as(rest, NO_STR));
    buffer_drop(&self->error_line, self->error_line.len - rest.len);
    return more;
}

static void output_readable(ON_EVENT(context))
{
    struct sandboxed *self = context;
    if (!read_output(self) && self->output.fd < 0)
        launcher_end(self->gateway->launcher, self->id, false);
    else if (!self->transport.instance)
        pipe_close(&self->output);
}

static void errors_readable(ON_EVENT(self))
{
    read_errors(self);
}

static size_t backlog(const struct transport *transport)
{
    return evbuffer_get_length(((const struct sandboxed *)transport)->queue);
}

static void close_sandboxed(struct transport *transport, const char *reason, bool at_once)
{
    struct sandboxed *self = (struct sandboxed *)transport;
    activity_catch_up(self->activity);
    activity_follow(self->activity, NULL);
    self->end_reason = copy_text(str_from(reason));
    pipe_close(&self->input);
    evbuffer_drain(self->queue, evbuffer_get_length(self->queue));
    if (self->id)
        launcher_end(self->gateway->launcher, self->id, at_once);
}

struct transport *sandboxed_open(struct instance *instance)
{
    static const struct transport_kind kind = {send_message, backlog, close_sandboxed};
    struct gateway *gateway = instance->gateway;
    struct principal *principal = instance->link->principal;
    struct sandboxed *self = NEW(struct sandboxed);
    *self = (struct sandboxed){
        .transport = {&kind, instance},
        .gateway = gateway,
        .principal = principal,
        .id = ++gateway->last_sandbox_id,
        .input.fd = -1,
        .output.fd = -1,
        .errors.fd = -1,
        .queue = evbuffer_new(),
        .write_timer = evtimer_new(gateway->loop, write_queue, self),
        .pause_timer = evtimer_new(gateway->loop, end_pause, self),
    };
    memcpy(self->server, instance->link->name, sizeof self->server);
    map_put(&gateway->sandboxes, id_key(&self->id), self);
    instance->pid = 0;
    launcher_spawn(gateway->launcher,
                   &(struct spawn_request){self->id, gateway->generation, self->server,
                                           principal->user, principal->client, instance->bare});
    return &self->transport;
}

static void write_list(struct writer *writer, const char *name, struct text_list list)
{
    write_optional(writer, name, STR("["));
    for (size_t i = 0; i < list.count; i++) {
        write_comma(writer);
        write_string(writer, str_from(list.items[i]));
    }
    WRITE(writer, "]");
}

static void record_start(struct sandboxed *self, struct instance *instance, const char *version)
{
    const struct profile *profile = link_profile(instance->link, instance->bare);
    AUTO_WRITER struct writer description = {0};
    WRITE(&description, "{\"command\":");
    write_string(&description, str_from(profile->command));
    write_list(&description, "args", profile->args);
    write_list(&description, "read", profile->read);
    write_list(&description, "write", profile->write);
    write_list(&description, "hide", profile->hide);
    WRITE(&description, ",\"limits\":");
    write_string(&description, str_from(instance->limits));
    WRITE(&description, "}");
    struct audit_sandbox record = {
        .user = str_from(self->principal->user),
        .client = str_from(self->principal->client),
        .server = str_from(self->server),
        .engine = str_from(profile->engine),
        .engine_version = str_from(version),
        .profile = buffer_str(&description.text),
    };
    instance->record_id = self->record_id = audit_add_sandbox(self->gateway->admin.audit, &record);
    recorder_flush_soon(self->gateway->recorder);
}

static void started(struct sandboxed *self, struct launcher_event *event)
{
    struct instance *instance = self->transport.instance;
    if (!instance)
        return;
    struct event_base *loop = self->gateway->loop;
    instance->pid = event->pid;
    memcpy(instance->limits, event->limits, sizeof instance->limits);
    record_start(self, instance, event->engine_version);
    self->activity = activity_new(instance, TAKE_FD(event->reports));
    self->input.fd = TAKE_FD(event->input);
    self->output.fd = TAKE_FD(event->output);
    self->errors.fd = TAKE_FD(event->errors);
    self->input.event = event_new(loop, self->input.fd, EV_WRITE, write_queue, self);
    self->output.event =
        event_new(loop, self->output.fd, EV_READ | EV_PERSIST, output_readable, self);
    self->errors.event =
        event_new(loop, self->errors.fd, EV_READ | EV_PERSIST, errors_readable, self);
    set_reading(self, true);
    run_soon(self->write_timer);
}

static void sandboxed_free(void *context)
{
    struct sandboxed *self = context;
    activity_free(&self->activity);
    if (self->record_id)
        audit_add_sandbox_end(self->gateway->admin.audit, self->record_id,
                              str_from(self->end_reason));
    recorder_flush_soon(self->gateway->recorder);
    pipe_close(&self->input);
    pipe_close(&self->output);
    pipe_close(&self->errors);
    event_free(self->write_timer);
    event_free(self->pause_timer);
    evbuffer_free(self->queue);
    lines_free(&self->lines);
    buffer_free(&self->error_line);
    free(self->end_reason);
    free(self);
}

static void ended(struct sandboxed *self, struct launcher_event *event)
{
    map_remove(&self->gateway->sandboxes, id_key(&self->id));
    self->id = 0;
    /* Its last reply and last words may still be in the pipes. */
    if (self->lines.bytes.len > 0)
        take_lines(self);
    for (int i = 0; i < LAST_READS && self->transport.instance && read_output(self); i++) {
    }
    for (int i = 0; i < LAST_READS && read_errors(self); i++) {
    }
    struct instance *instance = self->transport.instance;
    if (instance && event->stale)
        instance_restart(instance, "the policy changed");
    else if (instance)
        instance_lost(instance, buffer_text(&event->text));
    sandboxed_free(self);
}

void sandboxed_event(struct gateway *gateway, struct launcher_event *event)
{
    struct sandboxed *self = map_get(&gateway->sandboxes, id_key(&event->id));
    if (self)
        (event->type == LAUNCHER_STARTED ? started : ended)(self, event);
}

void sandboxed_free_all(struct gateway *gateway)
{
    map_clear(&gateway->sandboxes, sandboxed_free);
}
