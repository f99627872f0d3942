#include "smd/sa/queue.h"

static void take_a_turn(struct sa_queue *queue, uint32_t index, bool alone)
{
    if (alone)
        queue->first = index;
    else
        queue->lines.items[queue->last].next = index;
    queue->last = index;
}

bool sa_queue_push(struct sa_queue *queue, uint16_t lid, struct sa_request *request)
{
    uint32_t index = guid_map_get(&queue->line_by_lid, lid);

    if (index == NONE) {
        index = (uint32_t)queue->lines.count;
        guid_map_put(&queue->line_by_lid, lid, index);
        PUSH(queue->lines, (struct sa_line){{lid}});
    }
    struct sa_line *line = &queue->lines.items[index];
    line->requester.requests++;
    if (line->waiting >= SA_QUEUE_LIMIT - queue->waiting) {
        line->requester.dropped++;
        free(request);
        return false;
    }
    if (line->waiting++) {
        line->last->next = request;
    } else {
        line->first = request;
        take_a_turn(queue, index, !queue->waiting);
    }
    line->last = request;
    queue->waiting++;
    return true;
}

struct sa_request *sa_queue_pop(struct sa_queue *queue)
{
    if (!queue->waiting)
        return NULL;
    uint32_t index = queue->first;
    struct sa_line *line = &queue->lines.items[index];
    struct sa_request *request = line->first;
    line->first = request->next;
    queue->first = line->next;
    queue->waiting--;
    if (--line->waiting)
        take_a_turn(queue, index, line->waiting == queue->waiting);
    return request;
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
    guid_map_clear(&queue->line_by_lid);
}
