/* Datagram QPs, completion queues and address handles. The adapters have no DMA device, so the
 * addresses in work requests are the kernel's own. */
#include <linux/interrupt.h>
#include <rdma/ib_mad.h>

#include "soft_hca.h"

enum { PKEY_FULL = 0x8000, QKEY_OF_QP = 0x80000000, GRH_NEXT_HEADER = 0x1b };

/* A receive waits on its QP. Any request that is complete waits on a CQ. */
struct work {
    struct list_head link;
    struct ib_wc wc;
    struct ib_sge buffer;
};

struct cq {
    struct ib_cq ib;
    struct list_head completions;
    bool armed;
    struct tasklet_struct interrupt;
};

struct attachment {
    struct list_head link;
    union ib_gid mgid;
};

struct qp {
    struct ib_qp ib;
    struct list_head link, receives, attachments;
    enum ib_qp_state state;
    u32 qkey;
    u16 pkey_index;
};

struct ah {
    struct ib_ah ib;
    struct rdma_ah_attr attr;
};

struct pd {
    struct ib_pd ib;
};

#define OURS(type, pointer) container_of(pointer, struct type, ib)

static void discard(struct list_head *list, const struct ib_qp *of)
{
    struct work *work, *next;

    list_for_each_entry_safe(work, next, list, link)
        if (work->wc.qp == of) {
            list_del(&work->link);
            kfree(work);
        }
}

static void finish(struct work *work, struct ib_cq *queue, enum ib_wc_status status)
{
    struct cq *cq = OURS(cq, queue);

    work->wc.status = status;
    list_move_tail(&work->link, &cq->completions);
    if (cq->armed)
        tasklet_schedule(&cq->interrupt);
    cq->armed = false;
}

static void interrupt(struct tasklet_struct *tasklet)
{
    struct cq *cq = from_tasklet(cq, tasklet, interrupt);

    cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static int create_cq(struct ib_cq *queue, const struct ib_cq_init_attr *attr,
                     struct ib_udata *udata)
{
    queue->cqe = attr->cqe;
    INIT_LIST_HEAD(&OURS(cq, queue)->completions);
    tasklet_setup(&OURS(cq, queue)->interrupt, interrupt);
    return 0;
}

static int destroy_cq(struct ib_cq *queue, struct ib_udata *udata)
{
    tasklet_kill(&OURS(cq, queue)->interrupt);
    return 0;
}

static int poll_cq(struct ib_cq *queue, int room, struct ib_wc *out)
{
    struct work *work, *next;
    unsigned long flags;
    int count = 0;

    spin_lock_irqsave(&hca_lock, flags);
    list_for_each_entry_safe(work, next, &OURS(cq, queue)->completions, link) {
        if (count == room)
            break;
        out[count++] = work->wc;
        list_del(&work->link);
        kfree(work);
    }
    spin_unlock_irqrestore(&hca_lock, flags);
    return count;
}

static int req_notify_cq(struct ib_cq *queue, enum ib_cq_notify_flags how)
{
    unsigned long flags;
    bool missed;

    spin_lock_irqsave(&hca_lock, flags);
    OURS(cq, queue)->armed = true;
    missed = !list_empty(&OURS(cq, queue)->completions);
    spin_unlock_irqrestore(&hca_lock, flags);
    return missed && how & IB_CQ_REPORT_MISSED_EVENTS;
}

static int create_qp(struct ib_qp *pair, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
    struct adapter *adapter = to_adapter(pair->device);
    struct qp *qp = OURS(qp, pair);

    if (attr->qp_type != IB_QPT_SMI && attr->qp_type != IB_QPT_GSI && attr->qp_type != IB_QPT_UD)
        return -EOPNOTSUPP;
    INIT_LIST_HEAD(&qp->receives);
    INIT_LIST_HEAD(&qp->attachments);
    spin_lock_irq(&hca_lock);
    pair->qp_num =
        attr->qp_type == IB_QPT_UD ? ++adapter->last_qp_number : attr->qp_type == IB_QPT_GSI;
    list_add_tail(&qp->link, &adapter->qps);
    spin_unlock_irq(&hca_lock);
    return 0;
}

static void flush_receives(struct qp *qp)
{
    struct work *work, *next;

    list_for_each_entry_safe(work, next, &qp->receives, link)
        finish(work, qp->ib.recv_cq, IB_WC_WR_FLUSH_ERR);
}

static void reset(struct qp *qp)
{
    discard(&qp->receives, &qp->ib);
    discard(&OURS(cq, qp->ib.send_cq)->completions, &qp->ib);
    discard(&OURS(cq, qp->ib.recv_cq)->completions, &qp->ib);
}

static int modify_qp(struct ib_qp *pair, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
    struct qp *qp = OURS(qp, pair);

    if (mask & IB_QP_PKEY_INDEX && attr->pkey_index >= HCA_PKEYS)
        return -EINVAL;
    spin_lock_irq(&hca_lock);
    if (mask & IB_QP_QKEY)
        qp->qkey = attr->qkey;
    if (mask & IB_QP_PKEY_INDEX)
        qp->pkey_index = attr->pkey_index;
    if (mask & IB_QP_STATE)
        qp->state = attr->qp_state;
    if (qp->state == IB_QPS_ERR)
        flush_receives(qp);
    if (qp->state == IB_QPS_RESET)
        reset(qp);
    spin_unlock_irq(&hca_lock);
    return 0;
}

static int destroy_qp(struct ib_qp *pair, struct ib_udata *udata)
{
    struct qp *qp = OURS(qp, pair);
    struct attachment *attachment, *next;

    spin_lock_irq(&hca_lock);
    list_del(&qp->link);
    reset(qp);
    spin_unlock_irq(&hca_lock);
    list_for_each_entry_safe(attachment, next, &qp->attachments, link)
        kfree(attachment);
    return 0;
}

static struct attachment *find_attachment(struct qp *qp, const union ib_gid *mgid)
{
    struct attachment *attachment;

    list_for_each_entry(attachment, &qp->attachments, link)
        if (!memcmp(&attachment->mgid, mgid, sizeof(*mgid)))
            return attachment;
    return NULL;
}

static int attach_mcast(struct ib_qp *pair, union ib_gid *mgid, u16 mlid)
{
    struct attachment *attachment = kzalloc(sizeof(*attachment), GFP_KERNEL);

    if (!attachment)
        return -ENOMEM;
    attachment->mgid = *mgid;
    spin_lock_irq(&hca_lock);
    list_add(&attachment->link, &OURS(qp, pair)->attachments);
    spin_unlock_irq(&hca_lock);
    return 0;
}

static int detach_mcast(struct ib_qp *pair, union ib_gid *mgid, u16 mlid)
{
    struct attachment *attachment;

    spin_lock_irq(&hca_lock);
    attachment = find_attachment(OURS(qp, pair), mgid);
    if (attachment)
        list_del(&attachment->link);
    spin_unlock_irq(&hca_lock);
    kfree(attachment);
    return attachment ? 0 : -EINVAL;
}

static struct work *new_work(struct ib_qp *pair, u64 id, enum ib_wc_opcode opcode)
{
    struct work *work = kzalloc(sizeof(*work), GFP_ATOMIC);

    if (work) {
        INIT_LIST_HEAD(&work->link);
        work->wc = (struct ib_wc){.wr_id = id, .opcode = opcode, .qp = pair, .port_num = 1};
    }
    return work;
}

static int post_one_receive(struct qp *qp, const struct ib_recv_wr *request)
{
    struct work *work;

    if (qp->state == IB_QPS_RESET || request->num_sge != 1)
        return -EINVAL;
    work = new_work(&qp->ib, request->wr_id, IB_WC_RECV);
    if (!work)
        return -ENOMEM;
    work->buffer = request->sg_list[0];
    list_add_tail(&work->link, &qp->receives);
    if (qp->state == IB_QPS_ERR)
        flush_receives(qp);
    return 0;
}

static int post_recv(struct ib_qp *pair, const struct ib_recv_wr *request,
                     const struct ib_recv_wr **failed)
{
    unsigned long flags;
    int error = 0;

    spin_lock_irqsave(&hca_lock, flags);
    for (; request && !error; request = request->next) {
        *failed = request;
        error = post_one_receive(OURS(qp, pair), request);
    }
    spin_unlock_irqrestore(&hca_lock, flags);
    return error;
}

static void write_grh(struct ib_grh *grh, const struct ib_global_route *route,
                      const struct hca_port *port)
{
    grh->version_tclass_flow =
        cpu_to_be32(6 << 28 | route->traffic_class << 20 | route->flow_label);
    grh->next_hdr = GRH_NEXT_HEADER;
    grh->hop_limit = route->hop_limit;
    grh->sgid.global.subnet_prefix = cpu_to_be64(port->prefix);
    grh->sgid.global.interface_id = cpu_to_be64(port->guid);
    grh->dgid = route->dgid;
}

static void address(struct hca_packet *packet, const struct qp *qp, const struct ib_ud_wr *request)
{
    const struct hca_port *port = adapter_port(to_adapter(qp->ib.device));
    const struct rdma_ah_attr *to = &OURS(ah, request->ah)->attr;
    unsigned index = qp->ib.qp_type == IB_QPT_GSI ? request->pkey_index : qp->pkey_index;

    packet->source_qp = qp->ib.qp_num;
    packet->destination_qp = request->remote_qpn;
    packet->qkey = request->remote_qkey & QKEY_OF_QP ? qp->qkey : request->remote_qkey;
    packet->slid = port->lid | (rdma_ah_get_path_bits(to) & ((1 << port->lmc) - 1));
    packet->dlid = rdma_ah_get_dlid(to);
    packet->pkey = index < HCA_PKEYS ? port->pkeys[index] : 0;
    packet->sl = rdma_ah_get_sl(to);
    packet->has_grh = !!(rdma_ah_get_ah_flags(to) & IB_AH_GRH);
    if (packet->has_grh)
        write_grh((struct ib_grh *)packet->grh, rdma_ah_read_grh(to), port);
}

/* Every client that there is asks for a completion of each send. */
static int post_one_send(struct qp *qp, const struct ib_send_wr *request)
{
    const struct ib_sge *piece, *end = request->sg_list + request->num_sge;
    struct outgoing *message;
    struct work *work;
    size_t size = 0;

    for (piece = request->sg_list; piece < end; piece++)
        size += piece->length;
    if (qp->state < IB_QPS_RTS || request->opcode != IB_WR_SEND || size > HCA_MAX_PAYLOAD)
        return -EINVAL;
    work = new_work(&qp->ib, request->wr_id, IB_WC_SEND);
    if (!work)
        return -ENOMEM;
    finish(work, qp->ib.send_cq, qp->state == IB_QPS_RTS ? IB_WC_SUCCESS : IB_WC_WR_FLUSH_ERR);
    message = qp->state == IB_QPS_RTS ? channel_prepare(to_adapter(qp->ib.device), HCA_PACKET, size)
                                      : NULL;
    if (!message)
        return 0;
    address(&message->header.packet, qp, ud_wr(request));
    for (size = 0, piece = request->sg_list; piece < end; size += piece++->length)
        memcpy(message->payload + size, (const void *)(uintptr_t)piece->addr, piece->length);
    channel_send(message);
    return 0;
}

static int post_send(struct ib_qp *pair, const struct ib_send_wr *request,
                     const struct ib_send_wr **failed)
{
    unsigned long flags;
    int error = 0;

    spin_lock_irqsave(&hca_lock, flags);
    for (; request && !error; request = request->next) {
        *failed = request;
        error = post_one_send(OURS(qp, pair), request);
    }
    spin_unlock_irqrestore(&hca_lock, flags);
    return error;
}

static bool pkeys_match(u16 a, u16 b)
{
    return a & ~PKEY_FULL && !((a ^ b) & ~PKEY_FULL) && (a | b) & PKEY_FULL;
}

/* The index of the P_Key under which the QP takes the packet, or -1. QP0 checks no key, and QP1
 * takes any that the port has. */
static int admit(const struct qp *qp, const struct hca_port *port, const struct hca_packet *packet)
{
    int index;

    if (qp->ib.qp_type == IB_QPT_SMI)
        return 0;
    if (packet->qkey != qp->qkey)
        return -1;
    if (qp->ib.qp_type == IB_QPT_UD)
        return pkeys_match(port->pkeys[qp->pkey_index], packet->pkey) ? qp->pkey_index : -1;
    for (index = 0; index < HCA_PKEYS; index++)
        if (pkeys_match(port->pkeys[index], packet->pkey))
            return index;
    return -1;
}

static void receive(struct qp *qp, const struct hca_message *message)
{
    const struct hca_port *port = adapter_port(to_adapter(qp->ib.device));
    const struct hca_packet *packet = &message->header.packet;
    struct work *work = list_first_entry_or_null(&qp->receives, struct work, link);
    size_t size = sizeof(packet->grh) + message->header.size;
    int pkey_index = admit(qp, port, packet);
    u8 *buffer;

    if (!work || qp->state < IB_QPS_RTR || pkey_index < 0 || size > work->buffer.length)
        return;
    buffer = (u8 *)(uintptr_t)work->buffer.addr;
    memcpy(buffer, packet->grh, sizeof(packet->grh));
    memcpy(buffer + sizeof(packet->grh), message->payload, message->header.size);
    work->wc.byte_len = size;
    work->wc.src_qp = packet->source_qp;
    work->wc.slid = packet->slid;
    work->wc.sl = packet->sl;
    work->wc.dlid_path_bits = packet->dlid & ((1 << port->lmc) - 1);
    work->wc.pkey_index = pkey_index;
    work->wc.wc_flags = packet->has_grh ? IB_WC_GRH : 0;
    finish(work, qp->ib.recv_cq, IB_WC_SUCCESS);
}

void queues_receive(struct adapter *adapter, const struct hca_message *message)
{
    const struct hca_packet *packet = &message->header.packet;
    const struct ib_grh *grh = (const struct ib_grh *)packet->grh;
    struct qp *qp;

    list_for_each_entry(qp, &adapter->qps, link)
        if (packet->destination_qp == HCA_MULTICAST_QP ? !!find_attachment(qp, &grh->dgid)
                                                       : packet->destination_qp == qp->ib.qp_num)
            receive(qp, message);
}

static int create_ah(struct ib_ah *handle, struct rdma_ah_init_attr *attr, struct ib_udata *udata)
{
    OURS(ah, handle)->attr = *attr->ah_attr;
    OURS(ah, handle)->attr.grh.sgid_attr = NULL;
    return 0;
}

/* The MAD layer asks, to match a response with its request (rcv_has_same_gid). */
static int query_ah(struct ib_ah *handle, struct rdma_ah_attr *attr)
{
    *attr = OURS(ah, handle)->attr;
    return 0;
}

static int destroy_ah(struct ib_ah *handle, u32 flags)
{
    return 0;
}

static int accept_pd(struct ib_pd *pd, struct ib_udata *udata)
{
    return 0;
}

/* Nothing registers memory, but IPoIB and RDMA-CM pass over a device that lacks these three
 * (ib_device_check_mandatory). */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
                                 struct ib_udata *udata)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
    return -EOPNOTSUPP;
}

const struct ib_device_ops queue_ops = {
    .alloc_pd = accept_pd,
    .dealloc_pd = accept_pd,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    .create_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    .create_qp = create_qp,
    .modify_qp = modify_qp,
    .destroy_qp = destroy_qp,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    .post_send = post_send,
    .post_recv = post_recv,
    INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
    INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
    INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
    INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
};
