#include "base/folder.h"

#include "base/memory.h"

#include <sys/stat.h>

bool folder_create(const char *path, struct error *err)
{
    AUTO_FREE char *prefix = format_text("%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(prefix, S_IRWXU) < 0 && errno != EEXIST)
            return error_errno(err, "cannot create %s", prefix);
    }
    return true;
}
