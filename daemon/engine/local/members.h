/* The daemon's side of a shared segment: the members' buffers in the call under way, and the handshakes
 * around reading and writing them. */
#pragma once

#include "daemon/engine/local/rank_map.h"
#include "daemon/resource/region.h"
#include "proto/local/blocks.h"

/* One side of a member's call. With no data, it is neither in a region nor on the shared segment. */
struct member_side {
    struct blocks blocks;
    struct region *region;
    uint8_t *buffer; /* in the region */
    size_t reach; /* the bytes from there that it may touch */
    bool on_shm;
    struct strip *strips; /* once a call that is not of vectors has been cut */
    uint32_t room; /* for strips */
};

/* The blocks that have a strip of their own. Where all are alike, the first stands for the rest. */
static inline struct blocks side_distinct_blocks(const struct member_side *data)
{
    struct blocks blocks = data->blocks;
    blocks.number = blocks.extents ? blocks.number : MIN(blocks.number, 1);
    return blocks;
}

static inline struct strip side_strip(const struct member_side *data, uint32_t block)
{
    return data->blocks.extents ? data->strips[block] : strip_further(data->strips[0], block);
}

struct member_state {
    struct regions *regions;
    struct member_side sides[SIDES];
    struct extent *table; /* a copy of a v form's */
    int descriptor; /* -1 for none */
    bool signals;
};

struct members {
    const struct group_shm *shm;
    struct rank_map rank_map;
    struct member_state *each;

    struct local_call call;
    enum reduce_mode reduce_mode;
    struct reduction combine, finish; /* among nodes; `finish` has no kernel if a partial is a result */
    bool uses_windows; /* some member passes this call's data over the shared segment */
    bool has_window_readers;
    bool all_block; /* so none has any other use for its core */
    bool confirmed;
    uint64_t read; /* fragments */

    uint32_t *takers, taker_count; /* the members to write a fragment to; see members_begin_writing */
};

/* Takes a reference to each member's regions; NULL for one that is gone. members_close accepts zeros. */
int members_open(struct members *members, const struct group_shm *shm, const Pb__Formation *formation,
                 struct regions *const *regions);
void members_close(struct members *members);
void members_drop(struct members *members, uint32_t member);

/* Takes `fd`, and sends it a byte for each call that the member wants signalled. */
void members_watch(struct members *members, uint32_t member, int fd);
void members_signal(const struct members *members, uint32_t member);
/* Ends those descriptors, since no more calls will finish. */
void members_hang_up(struct members *members);

/* Lets go of the regions that posts_read took. */
void members_end(struct members *members);

/* Settles the number of fragments, and tells the members. */
void members_cut(struct members *members, uint64_t fragments);

/* The call has been agreed. Until then what has been read stays in the windows, so that a pause can begin the
 * call afresh. */
void members_confirm(struct members *members);
/* The same, for a vector on one node. Returns the fragments that a daemon which crashed has served already.
 */
uint64_t members_take_up(struct members *members);

/* For a call that is not of vectors: whether every window has this fragment of its input. */
bool members_have_given(const struct members *members, uint64_t fragment);
/* After a fragment's inputs have been read. Says no if they may have been spoilt; the call then waits for the
 * break that their member has asked for. */
bool members_end_reading(struct members *members, uint64_t fragment);

/* Whether the windows have room for this fragment of the results. */
bool members_can_take(const struct members *members, uint64_t fragment);
/* Lists the takers. Of members that share a window, only the first is one. */
void members_begin_writing(struct members *members);
void members_end_writing(const struct members *members, uint64_t fragment);

/* Tells the members that the call is over. */
void members_conclude(const struct members *members, uint64_t number, const struct sig_check *sig_check,
                      int64_t first_post);
