/* Protobuf messages on a byte stream: a 32-bit big-endian length, then the message. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/blob.h"

/* The caller owns the result. */
struct blob *message_pack(const ProtobufCMessage *message);
struct blob *frame_wrap(const struct blob *payload);

/* Collects frames from bytes that arrive in any pieces. Start with only `limit` set. */
struct frame_reader {
    size_t limit;
    uint8_t header[4];
    size_t received; /* of the header and the body together */
    struct blob *body;
};

enum frame_status { FRAME_INCOMPLETE, FRAME_READY, FRAME_TOO_LARGE };

/* Consumes input up to the end of one frame. On FRAME_READY the caller owns `*frame`. */
enum frame_status frame_read(struct frame_reader *reader, const uint8_t **bytes, size_t *size,
                             struct blob **frame);
void frame_reader_clear(struct frame_reader *reader);

/* A protobuf `bytes` field that borrows `size` bytes. */
static inline ProtobufCBinaryData bytes_field(const void *bytes, size_t size)
{
    return (ProtobufCBinaryData){size, (uint8_t *)bytes};
}

/* NULL if `packed` is NULL or malformed. Release the result with message_free, which takes NULL. */
void *message_unpack(const ProtobufCMessageDescriptor *type, const struct blob *packed);
void message_free(void *message);

/* The first 64 bits of a SHA-256. */
uint64_t blob_digest(const struct blob *blob);
uint64_t message_digest(const ProtobufCMessage *message);
/* Release the copy with message_free. */
void *message_copy(const ProtobufCMessage *message);
