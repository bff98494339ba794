#include "auth/user.h"

#include "base/memory.h"
#include "base/text.h"

#include <pwd.h>

bool user_name_check(struct str name, struct error *err)
{
    if (name.len == 0 || name.len > MAX_USER_NAME)
        return error_set(err, "a user's name has 1 to %d bytes", MAX_USER_NAME);
    AUTO_BUFFER struct buffer shown = {0};
    text_add_visible(&shown, name);
    if (!str_equal(buffer_str(&shown), str_trim(name)))
        return error_set(err, "a user's name is printable text, with no space at either end");
    return true;
}

char *user_name_of(uid_t uid)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char storage[16 * KIB];
    struct error unusable;
    if (getpwuid_r(uid, &entry, storage, sizeof storage, &found) == 0 && found &&
        user_name_check(str_from(found->pw_name), &unusable))
        return copy_text(str_from(found->pw_name));
    return format_text("%u", uid);
}
