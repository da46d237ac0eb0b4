/* Stubs for user and group lookups. The real ones could send a name from an input to a directory server. */
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "tests/fuzz/wrap.h"

WRAP(struct passwd *, getpwnam, const char *name)
{
    static struct passwd user = {.pw_name = "root"};
    return strcmp(name, user.pw_name) == 0 ? &user : NULL;
}

WRAP(struct group *, getgrnam, const char *name)
{
    static struct group group = {.gr_name = "root"};
    return strcmp(name, group.gr_name) == 0 ? &group : NULL;
}
