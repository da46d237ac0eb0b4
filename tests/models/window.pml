/* How a member streams a call through its windows, while the daemon crashes between any two steps. Each new daemon
 * goes back to any earlier fragment, as it does for a node that is behind. The code is in proto/local/member.c
 * and daemon/engine/local/members.c.
 *
 * Checked: each side reads the right fragment from a cell, and the call completes. */
#define FRAGMENTS 5
#define CELLS 2
#define CRASHES 2
#define TORN 255

#define min(a, b) ((a) < (b) -> (a) : (b))

/* A cell holds the number of its fragment. */
byte inputs[CELLS] = TORN, outputs[CELLS] = TORN;
byte staged, copied_out, member_rewinds; /* the member's progress */
byte collected, delivered, rewind_to, rewinds; /* the daemon's */
byte checkpoint;
byte crashes;

active proctype member() {
    byte seen, fragment;
    do
    :: d_step { rewinds != member_rewinds -> seen = rewinds } /* rewind_if_asked */
        fragment = rewind_to;
        staged = min(staged, fragment);
        member_rewinds = seen
    :: staged < FRAGMENTS && (staged < CELLS || collected > staged - CELLS) ->
        inputs[staged % CELLS] = TORN;
        inputs[staged % CELLS] = staged;
        staged++
    :: copied_out < delivered && copied_out < staged ->
        assert(outputs[copied_out % CELLS] == copied_out);
        copied_out++
    :: copied_out == FRAGMENTS && crashes == CRASHES + 1 -> break
    od
}

inline step() {
    if
    :: crashes < CRASHES -> crashes++; goto inherit
    :: skip
    fi
}

active proctype daemon() {
    byte fragment;
stream:
    do
    :: fragment == FRAGMENTS -> break
    :: else ->
        member_rewinds == rewinds; /* local_mark */
        staged > fragment;
        assert(inputs[fragment % CELLS] == fragment);
        step();
        collected = fragment + 1;
        step();
        if
        :: fragment < checkpoint
        :: else ->
            fragment < CELLS || copied_out > fragment - CELLS;
            outputs[fragment % CELLS] = TORN;
            step();
            outputs[fragment % CELLS] = fragment;
            checkpoint = fragment + 1;
            step();
            delivered = fragment + 1
        fi;
        fragment++
    od;
    step();
    crashes = CRASHES + 1; /* the call has completed */
    goto done;

inherit: /* members_rewind */
    fragment = 0;
    do
    :: fragment < checkpoint -> fragment++
    :: break
    od;
    collected = fragment;
    step();
    rewind_to = fragment;
    step();
    rewinds++;
    step();
    delivered = checkpoint;
    goto stream;
done:
    skip
}
