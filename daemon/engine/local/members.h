/* The daemon's view of a group's local ranks (its members): their buffers in the current call, and the
 * synchronization with them around each read and write.
 *
 * A call goes through posts_read, members_set_fragments and members_confirm. Each fragment is then read and
 * written. members_end and members_complete finish the call. */
#pragma once

#include "daemon/engine/local/rank_map.h"
#include "daemon/resource/region.h"
#include "proto/local/blocks.h"

/* A member's input or output. If it has no data, it is neither in a region nor in the shared segment. */
struct member_side {
    struct blocks blocks;
    struct region *region;
    uint8_t *buffer; /* in the region */
    size_t reach; /* the number of bytes from `buffer` that the call may access */
    bool on_shm;
    struct block_view *views; /* set by members_set_fragments, except in vector calls */
    uint32_t room; /* the capacity of `views` */
};

/* Returns the blocks that need their own view. If all blocks have the same size, only the first does. */
static inline struct blocks side_distinct_blocks(const struct member_side *data)
{
    struct blocks blocks = data->blocks;
    blocks.number = blocks.extents ? blocks.number : MIN(blocks.number, 1);
    return blocks;
}

/* Returns the view of one block. */
static inline struct block_view side_view(const struct member_side *data, uint32_t block)
{
    return data->blocks.extents ? data->views[block] : view_advance(data->views[0], block);
}

struct member_state {
    struct regions *regions;
    struct member_side sides[SIDES];
    struct extent *table; /* a private copy of a v form's counts and displacements */
    int descriptor; /* the completion socket, or -1 */
};

struct members {
    const struct group_shm *shm;
    struct memory shm_memory;
    unsigned fetches; /* into outputs, under way */
    struct rank_map rank_map;
    struct member_state *each;
    uint32_t descriptor_count;

    struct local_call call;
    enum reduce_mode reduce_mode;
    struct reduction combine, finish; /* between nodes; `finish` has no kernel if a partial result is final */
    bool uses_windows; /* some member follows the daemon's progress through this call */
    bool has_outputs, has_window_readers;
    bool uses_regions;
    bool in_place; /* some member's output overlaps its input, in a region */
    bool loses_inputs; /* writing the outputs destroys some member's input, in any kind of memory */
    bool is_recalled; /* the call has completed here, and is run again for other nodes; see posts_recall */
    bool maps_regions, maps_windows; /* the exchange may use these buffers directly; see layout_ops.h */
    bool holds_windows; /* it sends from a window, whose cells are then free only after delivery */
    bool all_detached; /* no member will wait for the completion soon */
    bool all_block; /* every member is in a blocking call, so none needs its core */
    bool may_delegate; /* the members could do the rest of the call */
    bool confirmed;
    uint64_t read; /* the number of fragments read so far */

    uint32_t *receivers, receiver_count; /* the members to write a fragment to; see members_begin_writing */
};

/* Initializes a zeroed `members`. Borrows `shm`, and takes a reference to each entry of `regions`, which
 * is NULL for a member that has gone. Returns 0 or a negative errno. Call members_close even after a
 * failure. */
int members_open(struct members *members, const struct group_shm *shm, const Pb__Formation *formation,
                 struct regions *const *regions);
/* Releases everything. Accepts a zeroed or partly opened struct. */
void members_close(struct members *members);
/* Releases the regions and the completion socket of a member that has gone. */
void members_drop(struct members *members, uint32_t member);

/* Replaces a member's completion socket, and takes ownership of `fd` (-1 for none). The socket gets one
 * byte for each finished call for which the member asked to be signalled. */
void members_watch(struct members *members, uint32_t member, int fd);
/* Sends one byte to the member's completion socket, if it has one. Never blocks. */
void members_signal(const struct members *members, uint32_t member);
/* Shuts down all completion sockets, to tell the members that no more calls will finish. */
void members_hang_up(struct members *members);

/* Releases the region references that posts_read took. */
void members_end(struct members *members);

/* Sets the number of fragments in the call, and publishes it to the members. */
void members_set_fragments(struct members *members, uint64_t fragments);

/* Records that all nodes have agreed on the call. Until then, inputs that have been read stay in the
 * windows, so that the call can start again. */
void members_confirm(struct members *members);
/* Returns how many fragments of call `number` have been written, perhaps by an earlier daemon. */
uint64_t members_written(const struct members *members, uint64_t number);
/* Call before reading inputs. If the call has been agreed before, has the members stage them from `fragment`
 * on. */
void members_rewind(struct members *members, uint64_t fragment);
/* Call in place of writing a fragment that has been written before. */
void members_skip_writing(const struct members *members, uint64_t fragment);

/* Replaces members_confirm for a vector call on one node. Returns the number of fragments that a previous
 * daemon completed before it crashed. */
uint64_t members_resume(struct members *members);

/* Returns true if every input window holds this fragment. Not for vector calls. */
bool members_inputs_ready(const struct members *members, uint64_t fragment);
/* Call after reading a fragment's inputs. Returns false if a member has withdrawn, since its input may
 * then have been overwritten. The call then waits for the group failure that the member has requested. */
bool members_end_reading(struct members *members, uint64_t fragment);

/* Returns true if no member with a buffer in a region has withdrawn. Call it after the last read of a mapped
 * buffer. */
bool members_regions_are_intact(const struct members *members);

/* Starts writing to mapped outputs, until members_end_direct_write. Returns false instead if a member has
 * withdrawn. The call then waits for the group failure that the member has requested. */
bool members_begin_direct_write(const struct members *members);
void members_end_direct_write(const struct members *members);

/* Likewise for a write by an RDMA adapter, which goes on meanwhile. No member takes its buffers back before
 * members_end_fetch, even if the call fails. */
bool members_begin_fetch(struct members *members);
void members_end_fetch(struct members *members);

/* Returns the shared segment or the region of the current call that contains a range, or NULL. */
struct memory *members_find_memory(struct members *members, const void *at, size_t bytes);

/* Returns true if the output windows have room for this fragment. */
bool members_outputs_ready(const struct members *members, uint64_t fragment);
/* Starts writing a fragment, and lists in `receivers` the members to write it to. If several members share an
 * output window, only the first is listed. */
void members_begin_writing(struct members *members);
/* Records the fragment as written, and publishes it to the members. */
void members_end_writing(const struct members *members, uint64_t fragment);

/* Returns true if every member has promised to wait for this call. A blocking call need not say so. */
bool members_all_wait(const struct members *members, uint64_t call);

/* Leaves the fragments from `done` on to the members, if they can do them and all wait for the call. Returns
 * true if it has. The daemon must have written every earlier fragment, and none of these. */
bool members_delegate(const struct members *members, uint64_t done);

/* Publishes the completion of call `number`, and wakes the members. */
void members_complete(const struct members *members, uint64_t number, const struct sig_check *sig_check,
                      int64_t first_post);
