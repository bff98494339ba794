#include "gateway/session.h"

#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/lease.h"

#include <endian.h>

#define IDLE_LIMIT DAY
#define SAVE_EVERY HOUR
#define ENDED "null"

/* More stay valid: one that is dropped from memory comes back by its id and its note. */
enum { KEPT_IN_MEMORY = 1024, ID_FORMAT = 1 };

struct session_id {
    uint8_t format, revision, abilities;
    uint8_t random[13];
    uint64_t opened; /* big-endian */
    uint8_t signature[16];
};

_Static_assert(sizeof(struct session_id) * 2 == SESSION_ID_LEN, "an id is the struct in hex");

static struct store *store_of(const struct principal *principal)
{
    return principal->gateway->admin.store;
}

static struct digest sign(const struct session_id *id, const struct caller *caller)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "session%c%s%c%s%c%s%c", 0, caller->principal->user, 0,
                  caller->principal->client, 0, caller->server, 0);
    buffer_add(&text, (struct str){(const char *)id, offsetof(struct session_id, signature)});
    struct digest signature =
        digest_sign(store_signing_key(store_of(caller->principal)), buffer_str(&text));
    memset(signature.bytes + sizeof id->signature, 0,
           sizeof signature.bytes - sizeof id->signature);
    return signature;
}

static struct str note_key(struct str id, struct buffer *key)
{
    buffer_printf(key, "session/1/%.*s", STR_ARG(id));
    return buffer_str(key);
}

static void session_free(struct session *session)
{
    audience_free(&session->audience);
    leases_return_session(session);
    map_remove(&session->principal->sessions_by_id, str_from(session->id));
    TAILQ_REMOVE(&session->principal->sessions, session, entry);
    free(session);
}

static bool has_expired(const struct session *session)
{
    return session->users == 0 && clock_wall() - session->last_used > IDLE_LIMIT;
}

static struct session *session_new(const struct caller *caller, const struct session_id *id)
{
    struct principal *principal = caller->principal;
    TAILQ_FOREACH_SAFE (oldest, &principal->sessions, entry) {
        if (principal->sessions_by_id.count < KEPT_IN_MEMORY && !has_expired(oldest))
            break;
        /* Its sandbox would not come back. The caps on instances bound how many stay for that. */
        if (has_expired(oldest) || !leases_run_for(oldest))
            session_free(oldest);
    }

    struct session *session = NEW(struct session);
    *session = (struct session){
        .principal = principal,
        .revision = id->revision,
        .abilities = id->abilities,
        .log_level = LOG_LEVEL_OFF,
        .last_used = (int64_t)be64toh(id->opened),
    };
    session->last_saved = session->last_used;
    memcpy(session->server, caller->server, sizeof session->server);
    hex_encode(&(struct buffer){session->id, 0, sizeof session->id},
               (struct str){(const char *)id, sizeof *id});
    map_put(&principal->sessions_by_id, str_from(session->id), session);
    TAILQ_INSERT_TAIL(&principal->sessions, session, entry);
    return session;
}

struct session *session_open(const struct caller *caller, enum revision revision,
                             unsigned abilities)
{
    struct session_id id = {.format = ID_FORMAT,
                            .revision = (uint8_t)revision,
                            .abilities = (uint8_t)abilities,
                            .opened = htobe64((uint64_t)clock_wall())};
    random_bytes(id.random, sizeof id.random);
    memcpy(id.signature, sign(&id, caller).bytes, sizeof id.signature);
    return session_retain(session_new(caller, &id));
}

static bool read_id(const struct caller *caller, struct str text, struct session_id *id)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_BUFFER struct buffer canonical = {0};
    if (text.len != SESSION_ID_LEN || !hex_decode(&bytes, text))
        return false;
    hex_encode(&canonical, buffer_str(&bytes));
    memcpy(id, bytes.data, sizeof *id);
    struct digest presented = {0}, expected = sign(id, caller);
    memcpy(presented.bytes, id->signature, sizeof id->signature);
    return digest_equal(&presented, &expected) && id->format == ID_FORMAT &&
           str_equal(buffer_str(&canonical), text);
}

static struct session *revive(const struct caller *caller, struct str text)
{
    struct session_id id;
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer note = {0};
    struct error err;
    if (!read_id(caller, text, &id))
        return NULL;
    bool noted = store_get_note(store_of(caller->principal), note_key(text, &key), &note);
    struct str saved = buffer_str(&note);
    if (noted ? str_is(saved, ENDED) || !json_validate(saved, &err)
              : clock_wall() - (int64_t)be64toh(id.opened) > IDLE_LIMIT)
        return NULL;
    struct session *session = session_new(caller, &id);
    session->last_used = clock_wall();
    session->log_level = log_level_read(span_get(saved, "level"));
    audience_restore(session, caller, span_get(saved, "subscriptions"));
    return session;
}

struct session *session_find(const struct caller *caller, struct str id)
{
    struct session *session = map_get(&caller->principal->sessions_by_id, id);
    if (!session)
        session = revive(caller, id);
    if (!session || session->ended || strcmp(session->server, caller->server) != 0)
        return NULL;
    if (has_expired(session)) {
        session_free(session);
        return NULL;
    }
    return session_retain(session);
}

/* Only a session that nothing uses is in the principal's list, and can be dropped. */
struct session *session_retain(struct session *session)
{
    if (session->users++ == 0)
        TAILQ_REMOVE(&session->principal->sessions, session, entry);
    return session;
}

void session_release(struct session **slot)
{
    struct session *session = TAKE(*slot);
    if (!session)
        return;
    session->last_used = clock_wall();
    if (session->last_used - session->last_saved > SAVE_EVERY)
        session_save(session);
    if (--session->users > 0)
        return;
    TAILQ_INSERT_TAIL(&session->principal->sessions, session, entry);
    if (session->ended)
        session_free(session);
}

static void put_note(struct session *session, struct str note)
{
    AUTO_BUFFER struct buffer key = {0};
    session->last_saved = clock_wall();
    store_put_note(store_of(session->principal), note_key(str_from(session->id), &key), note,
                   session->last_saved + IDLE_LIMIT);
}

void session_save(struct session *session)
{
    if (session->ended)
        return;
    AUTO_WRITER struct writer note = {0};
    WRITE(&note, "{\"subscriptions\":");
    audience_save(session->audience, &note);
    if (session->log_level != LOG_LEVEL_OFF)
        buffer_printf(&note.text, ",\"level\":\"%s\"", log_level_name(session->log_level));
    WRITE(&note, "}");
    put_note(session, buffer_str(&note.text));
}

void session_end(struct session *session)
{
    session->ended = true;
    put_note(session, STR(ENDED));
    TAILQ_FOREACH_SAFE (call, &session->principal->calls, entry)
        if (call->session == session && call->stage != STAGE_SEALING)
            call_fail(call, "cancelled", FAULT_REFUSED, "The session has ended");
    audience_free(&session->audience);
    leases_return_session(session);
}

void sessions_free(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (session, &principal->sessions, entry)
        session_free(session);
}
