/* What a server says that it is and has. Its greeting, tools and prompts are kept over restarts, so
 * that a known server need not be started to be listed. */
#ifndef GATEWAY_CATALOGUE_H
#define GATEWAY_CATALOGUE_H

#include "gateway/instance.h"
#include "gateway/shelf.h"
#include "policy/decide.h"

struct section {
    struct shelf shelf;
    bool known;
    bool missed;        /* a listing has gone out without it */
    bool served_stale;  /* or with its old items, while it was being fetched */
    int64_t as_of;      /* when the server was asked; 0 if the answer is from an earlier run */
    int64_t changed_at; /* when the server last said that the list has changed */
    int64_t failed_at;
    char *failure;
    struct fetch *fetch;
};

/* A zeroed catalogue is empty. Times are by the steady clock. */
struct catalogue {
    bool loaded;
    struct digest profile;  /* that it belongs to */
    struct buffer greeting; /* the spans below lie in it */
    enum revision revision; /* unknown until there is a greeting */
    unsigned offers;
    struct str server_info, instructions;
    struct section sections[LIST_COUNT];
};

static inline enum subject subject_of(enum list list)
{
    return list == LIST_TOOLS     ? SUBJECT_TOOL
           : list == LIST_PROMPTS ? SUBJECT_PROMPT
                                  : SUBJECT_RESOURCE;
}

/* Whether a list may show the item of this name. */
bool is_listable(const struct access *access, enum list list, struct str name);

enum readiness { READY, PENDING, FAILED };

/* These start whatever is needed, and wake the principal when there is news. `since` is when the
 * caller first asked: a failure from then on is final for it. */
enum readiness catalogue_need_greeting(struct link *link, int64_t since);

/* The list must also be no older than `as_of`. */
enum readiness catalogue_need(struct link *link, enum list list, int64_t as_of, int64_t since);

/* The `as_of` that takes in every change that the server announced before `since`. */
int64_t catalogue_current(const struct link *link, enum list list, int64_t since);

/* Resources are data, not definitions, so they are not listed before consent. */
bool catalogue_withholds(const struct link *link, enum list list);

/* Says why one of those failed, for an agent. `list` is LIST_COUNT for the greeting. */
void catalogue_explain_failure(const struct link *link, enum list list, struct buffer *out);

void catalogue_greet(struct link *link, struct instance *instance, const struct message *greeting);

/* From a fetch. Takes `items`, a JSON array. */
void catalogue_fetched(struct link *link, enum list list, int64_t as_of, struct buffer items);
void catalogue_fetch_failed(struct link *link, enum list list, const char *reason);

/* These two note which lists will look different, for audiences_review to announce. The first
 * comes before the link's access is replaced by `next`, which is NULL if the link is lost. */
void catalogue_foresee(struct link *link, const struct access *next);
void catalogue_consent_changed(struct link *link);

/* Forgets all if the server's configuration has changed. */
void catalogue_review(struct link *link);
void catalogue_clear(struct catalogue *catalogue);

#endif
