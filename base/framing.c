#include "base/framing.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "base/sha256.h"

struct blob *message_pack(const ProtobufCMessage *message)
{
    struct blob *packed = blob_unfilled(protobuf_c_message_get_packed_size(message));

    protobuf_c_message_pack(message, packed->bytes);
    return packed;
}

struct blob *frame_wrap(const struct blob *payload)
{
    uint32_t length = htobe32((uint32_t)payload->size);
    struct blob *frame = blob_unfilled(sizeof(length) + payload->size);

    memcpy(frame->bytes, &length, sizeof(length));
    memcpy(frame->bytes + sizeof(length), payload->bytes, payload->size);
    return frame;
}

static size_t take(uint8_t *to, size_t wanted, const uint8_t **bytes, size_t *size)
{
    size_t taken = MIN(wanted, *size);

    memcpy(to, *bytes, taken);
    *bytes += taken;
    *size -= taken;
    return taken;
}

enum frame_status frame_read(struct frame_reader *reader, const uint8_t **bytes, size_t *size,
                             struct blob **frame)
{
    const size_t header = sizeof(reader->header);

    if (!reader->body) {
        uint32_t length;

        reader->received +=
            take(reader->header + reader->received, header - reader->received, bytes, size);
        if (reader->received < header)
            return FRAME_INCOMPLETE;
        memcpy(&length, reader->header, header);
        if (be32toh(length) > reader->limit)
            return FRAME_TOO_LARGE;
        reader->body = blob_filled(be32toh(length), 0);
    }
    size_t have = reader->received - header;
    reader->received += take(reader->body->bytes + have, reader->body->size - have, bytes, size);
    if (reader->received - header < reader->body->size)
        return FRAME_INCOMPLETE;
    *frame = reader->body;
    reader->body = NULL;
    reader->received = 0;
    return FRAME_READY;
}

void frame_reader_clear(struct frame_reader *reader)
{
    blob_replace(&reader->body, NULL);
    reader->received = 0;
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const struct blob *packed)
{
    return packed ? protobuf_c_message_unpack(type, NULL, packed->size, packed->bytes) : NULL;
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

uint64_t blob_digest(const struct blob *blob)
{
    return sha256_with_prefix("", 0, blob);
}

uint64_t message_digest(const ProtobufCMessage *message)
{
    struct blob *packed = message_pack(message);
    uint64_t digest = blob_digest(packed);

    blob_unref(packed);
    return digest;
}

void *message_copy(const ProtobufCMessage *message)
{
    struct blob *packed = message_pack(message);
    void *copy = message_unpack(message->descriptor, packed);

    blob_unref(packed);
    return copy;
}
