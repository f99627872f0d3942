/* /dev/soft_hca, through which the fabric process takes and delivers every adapter's messages. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <rdma/ib_mad.h>

#include "soft_hca.h"

static LIST_HEAD(outbox);
static DECLARE_WAIT_QUEUE_HEAD(readers);

/* The firmware takes one local SMP at a time. */
static DEFINE_MUTEX(asking);
static DECLARE_COMPLETION(answered);
static struct ib_mad answer;
static bool has_answer;

struct outgoing *channel_prepare(const struct adapter *adapter, enum hca_kind kind, size_t size)
{
    struct outgoing *message = kzalloc(struct_size(message, payload, size), GFP_ATOMIC);

    if (message) {
        message->header.kind = kind;
        message->header.adapter = adapter->number;
        message->header.size = size;
    }
    return message;
}

void channel_send(struct outgoing *message)
{
    list_add_tail(&message->link, &outbox);
    wake_up_interruptible(&readers);
}

bool channel_ask(const struct adapter *adapter, const struct ib_mad *request, struct ib_mad *reply)
{
    struct outgoing *message = channel_prepare(adapter, HCA_LOCAL_SMP, sizeof(*request));
    bool good;

    if (!message)
        return false;
    memcpy(message->payload, request, sizeof(*request));
    mutex_lock(&asking);
    reinit_completion(&answered);
    spin_lock_irq(&hca_lock);
    channel_send(message);
    spin_unlock_irq(&hca_lock);
    good = wait_for_completion_timeout(&answered, 5 * HZ) && has_answer;
    *reply = answer;
    mutex_unlock(&asking);
    return good;
}

static ssize_t channel_read(struct file *file, char __user *to, size_t room, loff_t *offset)
{
    struct outgoing *message;
    ssize_t size;

    if (room < sizeof(struct hca_message))
        return -EINVAL;
    spin_lock_irq(&hca_lock);
    message = list_first_entry_or_null(&outbox, struct outgoing, link);
    if (message)
        list_del(&message->link);
    spin_unlock_irq(&hca_lock);
    if (!message)
        return -EAGAIN;
    size = sizeof(message->header) + message->header.size;
    if (copy_to_user(to, &message->header, sizeof(message->header)) ||
        copy_to_user(to + sizeof(message->header), message->payload, message->header.size))
        size = -EFAULT;
    kfree(message);
    return size;
}

static void take(const struct hca_message *message)
{
    switch (message->header.kind) {
    case HCA_PACKET:
        adapter_take_packet(message);
        break;
    case HCA_PORT:
        adapter_take_port(message->header.adapter, &message->header.port);
        break;
    case HCA_LOCAL_SMP:
        has_answer = message->header.size == sizeof(answer);
        if (has_answer)
            memcpy(&answer, message->payload, sizeof(answer));
        complete(&answered);
        break;
    }
}

static ssize_t channel_write(struct file *file, const char __user *from, size_t size,
                             loff_t *offset)
{
    struct hca_message *message;
    bool good;

    if (size < sizeof(message->header) || size > sizeof(*message))
        return -EINVAL;
    message = memdup_user(from, size);
    if (IS_ERR(message))
        return PTR_ERR(message);
    good = message->header.adapter < HCA_ADAPTERS &&
           message->header.size == size - sizeof(message->header);
    if (good) {
        spin_lock_irq(&hca_lock);
        take(message);
        spin_unlock_irq(&hca_lock);
    }
    kfree(message);
    return good ? size : -EINVAL;
}

static __poll_t channel_poll(struct file *file, poll_table *table)
{
    poll_wait(file, &readers, table);
    return list_empty_careful(&outbox) ? 0 : EPOLLIN;
}

/* What was sent to one fabric must not reach the next. */
static int channel_open(struct inode *inode, struct file *file)
{
    struct outgoing *message, *next;

    spin_lock_irq(&hca_lock);
    list_for_each_entry_safe(message, next, &outbox, link)
        kfree(message);
    INIT_LIST_HEAD(&outbox);
    spin_unlock_irq(&hca_lock);
    return 0;
}

static const struct file_operations channel_operations = {
    .owner = THIS_MODULE,
    .open = channel_open,
    .read = channel_read,
    .write = channel_write,
    .poll = channel_poll,
};

struct miscdevice channel_device = {MISC_DYNAMIC_MINOR, "soft_hca", &channel_operations};
