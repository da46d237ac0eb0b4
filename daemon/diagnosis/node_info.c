/* This node's answer to a question about itself. */
#include "daemon/diagnosis/node_info.h"

#include "daemon/diagnosis/query_message.h"
#include "daemon/diagnosis/tracks.h"
#include "daemon/status/answers.h"

void self_describe(const struct status *status, uint32_t node, const Pb__Question *question, int64_t heard)
{
    const Pb__Inquiry *inquiry = question->inquiry;
    const struct group *group = group_by_generation(status->groups, inquiry->generation);
    const Pb__DaemonInfo info = describe_daemon(status);
    Pb__NodeReport report = PB__NODE_REPORT__INIT;
    Pb__NodeView view = PB__NODE_VIEW__INIT;
    CLEANUP(tracks) struct tracks tracks = {0};

    if (inquiry->topic == PB__TOPIC__TRACE && group &&
        inquiry_is_about(inquiry, group->formation->uid, group->formation->name))
        report.cut = tracks_read(&tracks, group, inquiry->after, CALLS_PER_GROUP) < 0;
    view.node = info.node;
    view.version = info.version;
    view.ucx_version = info.ucx_version;
    view.uptime_ms = info.uptime_ms;
    view.all_groups = info.groups;
    view.clients = info.clients;
    view.tracks = tracks.listed;
    view.n_tracks = tracks.count;
    view.heard = heard;
    view.answered = clock_now();
    report.id = question->id;
    report.node = &view;
    query_message_send(status, node, PB__QUERY_MESSAGE__KIND_NODE_REPORT, &report.base);
}
