#include "smd/sa/queue.h"

static void take_a_turn(struct sa_queue *queue, uint16_t lid, bool alone)
{
    if (alone)
        queue->first = lid;
    else
        queue->lines.items[queue->last].next = lid;
    queue->last = lid;
}

bool sa_queue_push(struct sa_queue *queue, uint16_t lid, struct sa_request *request)
{
    while (queue->lines.count <= lid)
        PUSH(queue->lines, (struct sa_line){{(uint16_t)queue->lines.count}});
    struct sa_line *line = &queue->lines.items[lid];
    line->requester.requests++;
    if (lid > MAX_UNICAST_LID)
        line->requester.lid = be16toh(request->address.lid);
    if (line->waiting >= SA_QUEUE_LIMIT - queue->waiting) {
        line->requester.dropped++;
        free(request);
        return false;
    }
    if (line->waiting++) {
        line->last->next = request;
    } else {
        line->first = request;
        take_a_turn(queue, lid, !queue->waiting);
    }
    line->last = request;
    queue->waiting++;
    return true;
}

struct sa_request *sa_queue_pop(struct sa_queue *queue)
{
    if (!queue->waiting)
        return NULL;
    uint16_t lid = queue->first;
    struct sa_line *line = &queue->lines.items[lid];
    struct sa_request *request = line->first;
    line->first = request->next;
    queue->first = line->next;
    queue->waiting--;
    if (--line->waiting)
        take_a_turn(queue, lid, line->waiting == queue->waiting);
    return request;
}

size_t sa_queue_peek(const struct sa_queue *queue, const struct sa_request **requests, size_t most)
{
    size_t count = 0;

    for (uint16_t lid = queue->first; queue->waiting && count < most;
         lid = queue->lines.items[lid].next) {
        requests[count++] = queue->lines.items[lid].first;
        if (lid == queue->last)
            break;
    }
    return count;
}

void sa_queue_drain(struct sa_queue *queue)
{
    while (queue->waiting)
        free(sa_queue_pop(queue));
}

void sa_queue_clear(struct sa_queue *queue)
{
    sa_queue_drain(queue);
    free(queue->lines.items);
}
