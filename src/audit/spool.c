#include "audit/spool.h"

#include "audit/segment.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

/* Events gather for this long before they are folded. The commit is what syncs them, so while the
 * database keeps up, the spool is emptied before it is ever written to the disk. */
#define GATHER_TIME (50 * MILLISECOND)
#define RETRY_TIME (80 * MILLISECOND)
#define NEVER INT64_MAX

#define MAX_BACKLOG (256 * MIB)
#define WORTH_TRIMMING (256 * KIB)

struct spool {
    int state_fd, sync_fd;
    struct ids *ids;
    struct segment segments[2];
    pthread_t thread;

    /* The thread's own. */
    struct chain *chain;
    struct segment *folding;
    size_t folded_since_rest;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t wake;
    struct segment *filling;
    bool inherited; /* `filling` is from an earlier run, and may end in half a frame */
    int64_t filling_since;
    int64_t appended_id, safe_id;
    bool stopping, sync_wanted;
    int sync_errno;
    bool failing;
    struct error failure;
    struct buffer set_aside;
};

static void unlock(struct spool **spool)
{
    pthread_mutex_unlock(&(*spool)->lock);
}

/* Holds the lock to the end of the scope. */
#define LOCK(spool)                                                                                \
    CLEANUP(unlock) __attribute__((unused)) struct spool *locked = (spool);                        \
    pthread_mutex_lock(&locked->lock)

static bool is_out_of_room(const struct error *err)
{
    return err->number == ENOSPC || err->number == EDQUOT;
}

/* Returns whether there is something to fold. */
static bool take_turns(struct spool *spool)
{
    LOCK(spool);
    if (spool->folding->size == 0) {
        spool->folding = take_as(spool->filling, spool->folding);
        spool->inherited = false;
    }
    return spool->folding->size > 0;
}

static bool fold_once(struct spool *spool, struct error *err)
{
    if (!spool->chain && !chain_open(spool->state_fd, &spool->chain, err))
        return false;
    if (!take_turns(spool))
        return true;
    spool->folded_since_rest += spool->folding->size;
    AUTO_BUFFER struct buffer set_aside = {0};
    bool folded = segment_fold(spool->folding, spool->chain, &set_aside, err);
    if (set_aside.len > 0) {
        LOCK(spool);
        buffer_printf(&spool->set_aside, "%s%s", spool->set_aside.len ? " " : "", set_aside.data);
    }
    return folded;
}

/* Only while no other thread runs. */
static bool fold_all(struct spool *spool, struct error *err)
{
    do {
        if (!fold_once(spool, err))
            return false;
    } while (spool->folding->size > 0 || spool->filling->size > 0);
    return true;
}

/* `failure` is NULL after a success. */
static void note_health(struct spool *spool, const struct error *failure)
{
    if (failure && !spool->failing)
        log_line("audit: %s; trying again until it works", failure->message);
    if (!failure && spool->failing)
        log_line("audit: the database is being written again");
    LOCK(spool);
    spool->failing = failure != NULL;
    if (failure)
        spool->failure = *failure;
}

static void sync_files(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    int64_t id = spool->appended_id;
    bool wanted = take_as(spool->sync_wanted, false), safe = spool->safe_id == id;
    pthread_mutex_unlock(&spool->lock);

    safe = safe || ((spool->folding->size == 0 || fdatasync(spool->folding->fd) == 0) &&
                    fdatasync(spool->filling->fd) == 0);
    int number = errno;
    LOCK(spool);
    if (safe)
        spool->safe_id = id;
    else
        spool->sync_errno = number;
    if (wanted)
        eventfd_write(spool->sync_fd, 1);
}

static int64_t fold_due(const struct spool *spool, int64_t last_try)
{
    if (spool->failing)
        return last_try + RETRY_TIME;
    if (spool->folding->size > 0)
        return 0;
    return spool->filling->size > 0 ? spool->filling_since + GATHER_TIME : NEVER;
}

enum task { TASK_FOLD, TASK_SYNC, TASK_REST, TASK_STOP };

static enum task await_task(struct spool *spool, int64_t last_try)
{
    LOCK(spool);
    while (!spool->stopping) {
        int64_t due = fold_due(spool, last_try);
        if (due <= clock_steady())
            return TASK_FOLD;
        if (spool->sync_wanted)
            return TASK_SYNC;
        if (due != NEVER)
            pthread_cond_clockwait(&spool->wake, &spool->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){due / SECOND, due % SECOND * 1000});
        else if (spool->folded_since_rest >= WORTH_TRIMMING)
            return TASK_REST;
        else
            pthread_cond_wait(&spool->wake, &spool->lock);
    }
    return TASK_STOP;
}

static bool is_sync_wanted(struct spool *spool)
{
    LOCK(spool);
    return spool->sync_wanted;
}

static void fold_and_report(struct spool *spool)
{
    struct error err;
    ids_sync(spool->ids);
    bool folded = fold_once(spool, &err);
    note_health(spool, folded ? NULL : &err);
    bool behind = spool->folding->size > 0 || !folded; /* no commit will cover the newest soon */
    if (behind || is_sync_wanted(spool))
        sync_files(spool);
}

static void *run(void *context)
{
    struct spool *spool = context;
    int64_t last_try = 0;
    for (enum task task; (task = await_task(spool, last_try)) != TASK_STOP;) {
        if (task == TASK_FOLD) {
            last_try = clock_steady();
            fold_and_report(spool);
        } else if (task == TASK_SYNC) {
            sync_files(spool);
        } else {
            spool->folded_since_rest = 0;
            chain_rest(spool->chain);
            malloc_trim(0);
        }
    }
    return NULL;
}

static bool start_thread(struct spool *spool, struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int number = pthread_create(&spool->thread, NULL, run, spool);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = number;
    return number == 0 || error_errno(err, "cannot start the audit thread");
}

static bool open_files(struct spool *spool, struct error *err)
{
    static const char *const names[] = {"audit.spool-a", "audit.spool-b"};
    int64_t first_ids[2];
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (!segment_open(spool->state_fd, names[i], &spool->segments[i], err) ||
            !segment_first_id(&spool->segments[i], &first_ids[i], err))
            return false;
    bool second_is_older = first_ids[1] < first_ids[0];
    spool->folding = &spool->segments[second_is_older];
    spool->filling = &spool->segments[!second_is_older];
    spool->inherited = spool->filling->size > 0;

    AUTO_CLOSE int folder_fd = openat(spool->state_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0 || fsync(folder_fd) != 0)
        return error_errno(err, "cannot sync the state folder");
    spool->sync_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return spool->sync_fd >= 0 || error_errno(err, "cannot create an event descriptor");
}

static void release(struct spool **slot)
{
    AUTO_FREE struct spool *spool = TAKE(*slot);
    if (!spool)
        return;
    chain_close(&spool->chain);
    close_slot(&spool->segments[0].fd);
    close_slot(&spool->segments[1].fd);
    close_slot(&spool->sync_fd);
    buffer_free(&spool->set_aside);
}

bool spool_open(int state_fd, struct ids *ids, struct spool **out, int64_t *last_id,
                struct error *err)
{
    CLEANUP(release) struct spool *spool = NEW(struct spool);
    *spool = (struct spool){.state_fd = state_fd,
                            .sync_fd = -1,
                            .ids = ids,
                            .segments = {{.fd = -1}, {.fd = -1}},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER};
    if (!open_files(spool, err))
        return false;
    bool folded = fold_all(spool, err);
    if (!folded && !is_out_of_room(err) && err->number != EBUSY)
        return false;
    note_health(spool, folded ? NULL : err);
    *last_id = folded ? chain_last_id(spool->chain) : -1;
    if (!start_thread(spool, err))
        return false;
    *out = TAKE(spool);
    return true;
}

static void stop_thread(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->stopping = true;
    pthread_cond_signal(&spool->wake);
    pthread_mutex_unlock(&spool->lock);
    pthread_join(spool->thread, NULL);
}

bool spool_close(struct spool **slot)
{
    CLEANUP(release) struct spool *spool = TAKE(*slot);
    if (!spool)
        return true;
    stop_thread(spool);
    struct error err;
    if (fold_all(spool, &err))
        return true;
    log_line("audit: %s; the rest waits in the spool for the next start", err.message);
    sync_files(spool);
    return false;
}

bool spool_append(struct spool *spool, struct str frame, int64_t last_id, struct error *err)
{
    LOCK(spool);
    /* The last of the room is left to the database, which needs it to empty the spool. */
    if (spool->inherited || (spool->failing && is_out_of_room(&spool->failure))) {
        *err = spool->failure;
        return false;
    }
    if (spool->filling->size >= MAX_BACKLOG)
        return error_set(err, "the audit database is more than %zu MiB behind%s%s",
                         MAX_BACKLOG / MIB, spool->failing ? ": " : "",
                         spool->failing ? spool->failure.message : "");
    if (!segment_append(spool->filling, frame, err))
        return false;
    spool->appended_id = last_id;
    if (spool->filling->size == frame.len) {
        spool->filling_since = clock_steady();
        pthread_cond_signal(&spool->wake);
    }
    return true;
}

struct buffer spool_take_damage(struct spool *spool)
{
    LOCK(spool);
    return buffer_take(&spool->set_aside);
}

void spool_request_sync(struct spool *spool)
{
    LOCK(spool);
    spool->sync_wanted = true;
    pthread_cond_signal(&spool->wake);
}

int spool_sync_fd(const struct spool *spool)
{
    return spool->sync_fd;
}

bool spool_synced(struct spool *spool, int64_t *safe_id, struct error *err)
{
    eventfd_read(spool->sync_fd, &(eventfd_t){0});
    LOCK(spool);
    *safe_id = spool->safe_id;
    errno = take_as(spool->sync_errno, 0);
    return errno == 0 || error_errno(err, "cannot sync the audit trail");
}
