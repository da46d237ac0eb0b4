/* The system's users and groups, by name or by number. */
#include "daemon/config/passwd.h"

#include <grp.h>
#include <pwd.h>

#include "daemon/config/error.h"
#include "proto/base/quantity.h"

static bool parse_id(const char *text, id_t *id)
{
    long number;
    if (parse_integer(text, 0, UINT32_MAX - 1, &number) < 0)
        return false;
    *id = (id_t)number;
    return true;
}

int uid_find(const char *name, uid_t *uid, char error[CONFIG_ERROR_BYTES])
{
    if (parse_id(name, uid))
        return 0;

    const struct passwd *user = getpwnam(name);
    if (!user)
        return REFUSE(error, "this machine has no user \"%.64s\"; give one login name or uid", name);
    *uid = user->pw_uid;
    return 0;
}

int gid_find(const char *name, gid_t *gid, char error[CONFIG_ERROR_BYTES])
{
    if (parse_id(name, gid))
        return 0;

    const struct group *group = getgrnam(name);
    if (!group)
        return REFUSE(error, "this machine has no group \"%.64s\"; give one group's name or gid", name);
    *gid = group->gr_gid;
    return 0;
}
