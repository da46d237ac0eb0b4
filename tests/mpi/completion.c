/* Calls one function of the Wait and Test family. */
#include "completion.h"

struct completed complete(enum wait_method method, int count, MPI_Request *requests, int chosen,
                          bool with_statuses)
{
    struct completed done = {.count = 1, .indices = {chosen}};
    MPI_Status *status = with_statuses ? done.statuses : MPI_STATUS_IGNORE;
    MPI_Status *statuses = with_statuses ? done.statuses : MPI_STATUSES_IGNORE;
    int flag = 1;
    memset(done.statuses, 0x55, sizeof(done.statuses));

    switch (method) {
    case WAIT:
        done.code = MPI_Wait(&requests[chosen], status);
        break;
    case TEST:
        done.code = MPI_Test(&requests[chosen], &flag, status);
        break;
    case GET_STATUS:
        done.code = MPI_Request_get_status(requests[chosen], &flag, status);
        break;
    case WAITANY:
        done.code = MPI_Waitany(count, requests, done.indices, status);
        break;
    case TESTANY:
        done.code = MPI_Testany(count, requests, done.indices, &flag, status);
        break;
    case WAITALL:
        done.code = MPI_Waitall(count, requests, statuses);
        break;
    case TESTALL:
        done.code = MPI_Testall(count, requests, &flag, statuses);
        break;
    case WAITSOME:
        done.code = MPI_Waitsome(count, requests, &done.count, done.indices, statuses);
        break;
    default:
        done.code = MPI_Testsome(count, requests, &done.count, done.indices, statuses);
    }

    if (method == WAITALL || method == TESTALL)
        for (done.count = 0; done.count < count; done.count++)
            done.indices[done.count] = done.count;
    if (done.indices[0] == MPI_UNDEFINED)
        done.count = MPI_UNDEFINED;
    if (!flag)
        done.count = 0;
    return done;
}
