"""Address and route resolution by the kernel's RDMA-CM, through the commands of
<rdma/rdma_user_cm.h>. librdmacm sends the same ones, but needs a verbs provider for the adapter."""
import collections
import ctypes
import os
import socket
import struct

CREATE_ID, RESOLVE_IP, RESOLVE_ROUTE, QUERY_ROUTE, GET_EVENT = 0, 3, 4, 5, 12
ADDRESS_RESOLVED, ROUTE_RESOLVED = 0, 2
PORT_SPACE_TCP, TIMEOUT_MS = 0x106, 2000
CONTEXT = 1  # an identifier with none gets no events (ucma_event_handler)

Route = collections.namedtuple("Route", "dlid slid pkey sl mtu")


def socket_address(text):
    if ":" in text:
        return struct.pack("H6x16s4x", socket.AF_INET6, socket.inet_pton(socket.AF_INET6, text))
    return struct.pack("H2x4s20x", socket.AF_INET, socket.inet_aton(text))


def resolve(host, address):
    """Returns the Route that SA gave, or None if the address or the route was not resolved."""
    response = ctypes.create_string_buffer(1024)
    into = ctypes.addressof(response)

    def command(code, layout, *fields):
        body = struct.pack(layout, *fields)
        os.write(device.fileno(), struct.pack("IHH", code, len(body), len(response)) + body)
        return response.raw

    def next_event():
        return struct.unpack_from("I", command(GET_EVENT, "Q", into), 12)[0]

    with host.entered(), open("/dev/infiniband/rdma_cm", "r+b", buffering=0) as device:
        created = command(CREATE_ID, "QQH6x", CONTEXT, into, PORT_SPACE_TCP)
        (handle,) = struct.unpack_from("I", created)
        command(RESOLVE_IP, "28x28sII", socket_address(address), handle, TIMEOUT_MS)
        if next_event() != ADDRESS_RESOLVED:
            return None
        command(RESOLVE_ROUTE, "II", handle, TIMEOUT_MS)
        if next_event() != ROUTE_RESOLVED:
            return None
        path = command(QUERY_ROUTE, "QII", into, handle, 0)[8:]
    dlid, slid, pkey, sl = struct.unpack_from("!32xHH16xH3xB", path)
    return Route(dlid, slid, pkey, sl, mtu=128 << struct.unpack_from("I", path, 48)[0])
