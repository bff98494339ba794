#include "gateway/catalogue.h"

#include "base/log.h"
#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/fetch.h"
#include "gateway/link.h"
#include "gateway/listing.h"

#define NOTE_LASTS (30 * DAY)

/* Every caller waits while a note is written. */
#define MAX_NOTE (2 * MIB)

/* Not every server announces its changes, so a running one is asked again now and then. */
#define REFRESH_AFTER (30 * SECOND)

bool is_listable(const struct access *access, enum list list, struct str name)
{
    struct verdict verdict;
    policy_decide(access, &(struct question){subject_of(list), name, true, NO_STR}, &verdict);
    return verdict.ruling == RULING_ALLOWED;
}

static struct store *store_of(const struct link *link)
{
    return link->principal->gateway->admin.store;
}

static struct str note_key(const struct link *link, const char *part, struct buffer *key)
{
    buffer_printf(key, "catalogue/1/%s/%s/%s/", part, link->name, link->principal->client);
    hex_encode(key, digest_str(&link->catalogue.profile));
    buffer_printf(key, "/%s", link->principal->user);
    return buffer_str(key);
}

static void save(const struct link *link, const char *part, const struct buffer *json)
{
    /* What a used lease says may come from its own caller's data, so it reaches nobody else. */
    if (link->parent && link->is_used)
        return;
    AUTO_BUFFER struct buffer key = {0};
    if (json->len > MAX_NOTE)
        store_drop_note(store_of(link), note_key(link, part, &key));
    else
        store_put_note(store_of(link), note_key(link, part, &key), buffer_str(json),
                       clock_wall() + NOTE_LASTS);
}

static bool load(const struct link *link, const char *part, struct buffer *json)
{
    AUTO_BUFFER struct buffer key = {0};
    CLEANUP(json_scan_free) struct json_scanner scanner = {0};
    struct error err;
    return store_get_note(store_of(link), note_key(link, part, &key), json) &&
           json_scan_finish(&scanner, buffer_str(json), &err);
}

static struct str only(enum span_type type, struct str value)
{
    return span_type(value) == type ? value : NO_STR;
}

static void set_greeting(struct catalogue *catalogue, struct buffer greeting)
{
    buffer_free(&catalogue->greeting);
    catalogue->greeting = greeting;
    struct str json = buffer_str(&greeting);
    catalogue->revision = revision_read(span_get(json, "protocolVersion"));
    catalogue->offers = offers_read(span_get(json, "capabilities"));
    catalogue->server_info = only(SPAN_OBJECT, span_get(json, "serverInfo"));
    catalogue->instructions = only(SPAN_STRING, span_get(json, "instructions"));
}

static void load_once(struct link *link)
{
    struct catalogue *catalogue = &link->catalogue;
    if (take_as(catalogue->loaded, true))
        return;
    catalogue->profile = access_profile(link->access)->digest;
    AUTO_BUFFER struct buffer json = {0};
    if (!load(link, "greeting", &json))
        return;
    set_greeting(catalogue, buffer_take(&json));
    link->skip_probe = catalogue->revision != STATELESS;
    for (enum list list = LIST_TOOLS; list <= LIST_PROMPTS; list++) {
        struct section *section = &catalogue->sections[list];
        json.len = 0;
        section->known = load(link, list_kinds[list].field, &json);
        if (section->known)
            shelf_fill(&section->shelf, list, link->name, buffer_take(&json));
    }
}

enum readiness catalogue_need_greeting(struct link *link, int64_t since)
{
    load_once(link);
    if (link->catalogue.revision != REVISION_UNKNOWN)
        return READY;
    return link_instance(link, since) ? PENDING : FAILED;
}

/* Tools are asked for regardless, since some servers forget to declare them. */
static bool may_have(const struct link *link, enum list list)
{
    return (list == LIST_TOOLS || (link->catalogue.offers & list_kinds[list].offer)) &&
           access_covers(link->access, subject_of(list));
}

bool catalogue_withholds(const struct link *link, enum list list)
{
    return list == LIST_RESOURCES && !link->consented && may_have(link, list);
}

static void fetch_once(struct link *link, struct instance *instance, enum list list)
{
    struct section *section = &link->catalogue.sections[list];
    if (!section->fetch)
        section->fetch = fetch_start(instance, list);
}

enum readiness catalogue_need(struct link *link, enum list list, int64_t as_of, int64_t since)
{
    if (!access_covers(link->access, subject_of(list)))
        return READY;
    enum readiness greeting = catalogue_need_greeting(link, since);
    struct section *section = &link->catalogue.sections[list];
    if (greeting != READY)
        return greeting;
    if (!may_have(link, list) || catalogue_withholds(link, list)) {
        shelf_clear(&section->shelf);
        section->known = false;
        return READY;
    }
    if (section->known && section->as_of >= as_of) {
        if (link->instance && since - section->as_of > REFRESH_AFTER &&
            since - section->failed_at > REFRESH_AFTER)
            fetch_once(link, link->instance, list);
        return READY;
    }
    struct instance *instance = section->failed_at < since ? link_instance(link, since) : NULL;
    if (instance)
        fetch_once(link, instance, list);
    return instance ? PENDING : FAILED;
}

int64_t catalogue_current(const struct link *link, enum list list, int64_t since)
{
    int64_t changed_at = link->catalogue.sections[list].changed_at;
    return changed_at < since ? changed_at : since;
}

void catalogue_explain_failure(const struct link *link, enum list list, struct buffer *out)
{
    const char *failure = list < LIST_COUNT ? link->catalogue.sections[list].failure : NULL;
    if (failure && !link->failure)
        buffer_printf(out, "Server \"%s\" cannot answer %s: %s", link->name,
                      list_kinds[list].method, failure);
    else
        link_explain_failure(link, out);
}

void catalogue_greet(struct link *link, struct instance *instance, const struct message *greeting)
{
    load_once(link);
    AUTO_WRITER struct writer json = {0};
    bool stateless = instance->voice.revision == STATELESS;
    buffer_printf(&json.text, "{\"protocolVersion\":\"%s\"",
                  revision_name(instance->voice.revision));
    write_name(&json, "capabilities");
    offers_write(&json, instance->offers);
    write_optional(&json, "serverInfo",
                   stateless ? span_get(message_field(greeting, "_meta"), META_SERVER_INFO)
                             : message_field(greeting, "serverInfo"));
    write_optional(&json, "instructions", message_field(greeting, "instructions"));
    WRITE(&json, "}");
    if (!str_equal(buffer_str(&json.text), buffer_str(&link->catalogue.greeting))) {
        save(link, "greeting", &json.text);
        set_greeting(&link->catalogue, buffer_take(&json.text));
        listings_forget(link->principal);
    }
    for (enum list list = 0; list < LIST_COUNT; list++)
        if ((list <= LIST_PROMPTS || link->catalogue.sections[list].missed) &&
            may_have(link, list) && !catalogue_withholds(link, list))
            fetch_once(link, instance, list);
}

void catalogue_fetched(struct link *link, enum list list, int64_t as_of, struct buffer items)
{
    struct section *section = &link->catalogue.sections[list];
    bool unannounced = section->changed_at <= section->as_of && list <= LIST_PROMPTS;
    bool same = section->known && str_equal(buffer_str(&items), buffer_str(&section->shelf.json));
    bool is_news =
        section->missed || (!same && section->known && (unannounced || section->served_stale));
    if (link->parent && section->known && !same && section->as_of == 0) {
        /* A new process differs from what is remembered, so the server has been updated. */
        link->parent->catalogue.sections[list].changed_at = clock_steady();
        audiences_announce(link->parent, list);
    }
    section->fetch = NULL;
    section->as_of = as_of;
    section->known = true;
    section->missed = section->served_stale = false;
    free(TAKE(section->failure));
    principal_wake(link->principal);
    if (same) {
        buffer_free(&items);
    } else {
        if (list <= LIST_PROMPTS)
            save(link, list_kinds[list].field, &items);
        shelf_fill(&section->shelf, list, link->name, items);
        listings_forget(link->principal);
    }
    if (is_news)
        audiences_announce(link, list);
}

void catalogue_fetch_failed(struct link *link, enum list list, const char *reason)
{
    struct section *section = &link->catalogue.sections[list];
    section->fetch = NULL;
    principal_wake(link->principal);
    /* The loss of an instance is the link's to remember, and a fresh one may do better. */
    if (!link->instance)
        return;
    section->failed_at = clock_steady();
    free(section->failure);
    section->failure = copy_text(str_from(reason));
    log_line("server %s cannot answer %s: %s", link->name, list_kinds[list].method, reason);
}

static bool same_terms(const struct access *a, const struct access *b)
{
    json_t *first = access_describe(a), *second = access_describe(b);
    bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

static bool will_differ(struct link *link, enum list list, const struct access *next)
{
    bool covered = link->access && access_covers(link->access, subject_of(list));
    bool will_be_covered = next && access_covers(next, subject_of(list));
    if (!covered && !will_be_covered)
        return false;
    if (!link->access || !next ||
        !digest_equal(&access_profile(link->access)->digest, &access_profile(next)->digest))
        return true;
    load_once(link);
    const struct catalogue *catalogue = &link->catalogue;
    const struct section *section = &catalogue->sections[list];
    if (!section->known)
        return (catalogue->revision == REVISION_UNKNOWN || list == LIST_TOOLS ||
                (catalogue->offers & list_kinds[list].offer)) &&
               !same_terms(link->access, next);
    for (size_t i = 0; i < section->shelf.count; i++) {
        struct str name = section->shelf.items[i].name;
        if (is_listable(link->access, list, name) != is_listable(next, list, name))
            return true;
    }
    return false;
}

void catalogue_foresee(struct link *link, const struct access *next)
{
    if (TAILQ_EMPTY(&link->principal->audiences))
        return;
    for (enum list list = 0; list < LIST_COUNT; list++)
        if (will_differ(link, list, next))
            audiences_note_change(link, list);
}

void catalogue_consent_changed(struct link *link)
{
    listings_forget(link->principal);
    if (TAILQ_EMPTY(&link->principal->audiences))
        return;
    load_once(link);
    for (enum list list = 0; list < LIST_COUNT; list++)
        if (take_as(link->catalogue.sections[list].missed, false) ||
            (list == LIST_RESOURCES && may_have(link, list)))
            audiences_note_change(link, list);
}

void catalogue_review(struct link *link)
{
    if (!digest_equal(&link->catalogue.profile, &access_profile(link->access)->digest)) {
        catalogue_clear(&link->catalogue);
        link->skip_probe = false;
    }
}

void catalogue_clear(struct catalogue *catalogue)
{
    for (enum list list = 0; list < LIST_COUNT; list++) {
        fetch_cancel(catalogue->sections[list].fetch);
        shelf_clear(&catalogue->sections[list].shelf);
        free(catalogue->sections[list].failure);
    }
    buffer_free(&catalogue->greeting);
    *catalogue = (struct catalogue){0};
}
