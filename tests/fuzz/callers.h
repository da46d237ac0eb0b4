/* The daemons' clients, as the target plays them. */
#pragma once

#include "control.pb-c.h"
#include "proto/shm/group_shm.h"
#include "proto/socket/channel.h"
#include "tests/fuzz/input.h"

#define CALLERS_MAX 8
#define CALLER_ROOT (CALLERS_MAX - 1)
#define SITTERS_MAX 32
#define RANKS_MAX 6

/* Each caller that has attached has shared this region. */
#define REGION_ID 1
#define REGION_BYTES (2 * MIB)

struct caller {
    bool open;
    struct channel channel;
    int region;
    int passed[8]; /* the first descriptors that replies brought: doorbells and the like, but no shared
                      segments */
    size_t passed_count;
};

/* A member, once its join has been answered. */
struct sitter {
    struct caller *caller;
    uint32_t handle, member;
    struct group_shm shm;
    int shm_fd;
    uint64_t posted;
};

extern struct sitter sitters[SITTERS_MAX];
extern size_t sitter_count;

static inline bool sit_together(const struct sitter *one, const struct sitter *other)
{
    return one->shm.header.generation == other->shm.header.generation;
}

/* Connects it if need be. Callers are dealt out over the nodes. */
struct caller *caller_get(uint32_t index);
/* Another user's, which no input can name. */
struct caller *caller_bystander(uint32_t node);
/* As if its process had died. */
void caller_close(struct caller *caller);
void callers_close(void);

/* `body` is the message of that kind. Borrows `fd`, which may be -1. */
void caller_ask(struct caller *caller, Pb__Request__KindCase kind, void *body, int fd);
void caller_send(struct caller *caller, const Pb__Request *request, int fd);
void caller_join(struct caller *caller, const char *name, uint32_t rank, uint32_t size);
/* Writes to its doorbells. */
void caller_ring(const struct caller *caller, const void *bytes, size_t size);

/* Lets the daemons work, and reads their replies. */
void callers_listen(void);

/* Of the input's choice. There may be no sitter. */
struct caller *caller_choose(void);
struct sitter *sitter_choose(void);
/* A request that most often has the right version, and names one of its caller's member areas if it names
 * any. */
Pb__Request *request_draw(struct caller **caller);

/* Operations. */
operation callers_form_group, callers_request, callers_lose_one, callers_time_out, callers_shrink,
    callers_inquire;
