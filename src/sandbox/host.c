/* `engine: host`: no walls. The init only starts the server and ends its process tree. */
#include "sandbox/engine.h"

#include "base/memory.h"
#include "sandbox/descriptor.h"
#include "sandbox/init/image.h"
#include "sandbox/init/plan.h"

#include <sys/prctl.h>

static const char *prepare(const struct pins *pins, struct error *err)
{
    (void)pins, (void)err;
    return "unconfined";
}

static bool become(struct view *view, int plan_fd, struct error *err)
{
    AUTO_CLOSE int init = -1;
    if (!sealed_file("postern-init", (struct str){init_image, init_image_size}, &init, err))
        return false;
    /* Or sudo and its like could still make it root. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "cannot give up new privileges");
    if (chdir(view->home) < 0 && chdir("/") < 0)
        return error_errno(err, "cannot enter a working folder");
    AUTO_FREE char *plan = format_text("%d", pass_on(plan_fd));
    fexecve(init, (char *[]){"postern-init", plan, ROLE_HOST, NULL}, (char *[]){NULL});
    return error_errno(err, "cannot run the init");
}

const struct engine host_engine = {
    .name = "host", .unconfined = true, .prepare = prepare, .become = become};
