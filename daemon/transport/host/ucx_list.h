/* Reads the lists in UCX's variables, such as UCX_NET_DEVICES and UCX_TLS. A list is "all", or names with
 * commas between them. A leading ^ means "all but". */
#pragma once

#include <string.h>

#include "proto/base/base.h"

/* Returns the variable's list, or "all" if it is unset or empty. */
static inline const char *ucx_list_get(const char *variable)
{
    const char *list = getenv(variable);
    return list && *list ? list : "all";
}

/* Returns the offset of a name that is written in the list, or -1. */
static inline int ucx_list_find(const char *list, const char *name)
{
    for (const char *entry = list + (*list == '^'); *entry; entry += *entry == ',') {
        const size_t length = strcspn(entry, ",");
        if (length == strlen(name) && strncmp(entry, name, length) == 0)
            return (int)(entry - list);
        entry += length;
    }
    return -1;
}

/* Returns true if the list allows whatever it does not name. */
static inline bool ucx_list_is_open(const char *list)
{
    return *list == '^' || strcasecmp(list, "all") == 0;
}

static inline bool ucx_list_allows(const char *list, const char *name)
{
    return (ucx_list_find(list, name) >= 0) != ucx_list_is_open(list);
}
