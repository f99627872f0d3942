"""dnsmasq as the DHCP server, and a client for it as RFC 4390 has them on InfiniBand. The client
asks every 100 ms, so the time to an address is the fabric's and not a client's back-off."""
import os
import socket
import struct
import time

from hosts import PATIENCE, wait_for

INFINIBAND, BROADCAST, COOKIE = 32, 0x8000, b"\x63\x82\x53\x63"
DISCOVER, OFFER, REQUEST, ACK = 1, 2, 3, 5
REQUESTED_ADDRESS, MESSAGE_TYPE, SERVER_ID, CLIENT_ID, END = 50, 53, 54, 61, 255


class Server:
    def __init__(self, rig, host):
        self.leases = rig.folder / "leases"
        rig.start(host, "dnsmasq.log", "dnsmasq", "--no-daemon", "--conf-file=/dev/null",
                  "--port=0", "--no-ping", "--interface=ib0", f"--dhcp-leasefile={self.leases}",
                  "--dhcp-range=10.0.0.100,10.0.0.199")
        wait_for("dnsmasq", lambda: "IP range" in (rig.folder / "dnsmasq.log").read_text())


def options_in(reply):
    options, rest = {}, reply[240:]
    while rest[0] != END:
        options[rest[0]], rest = rest[2:2 + rest[1]], rest[2 + rest[1]:]
    return options


def exchange(udp, transaction, options, wanted):
    request = struct.pack("!BBBB4sHH224x", 1, INFINIBAND, 0, 0, transaction, 0, BROADCAST) + COOKIE
    request += b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        udp.sendto(request + bytes([END]), ("255.255.255.255", 67))
        try:
            while True:
                reply = udp.recv(1500)
                if reply[4:8] == transaction and options_in(reply)[MESSAGE_TYPE][0] == wanted:
                    return reply
        except TimeoutError:
            pass
    raise AssertionError("gave up waiting for the DHCP server")


def get_lease(host):
    """Returns the address that the server gave."""
    transaction, identity = os.urandom(4), {CLIENT_ID: b"\xff" + host.guid.encode()}
    with host.udp_socket(68) as udp:
        offer = exchange(udp, transaction, {MESSAGE_TYPE: bytes([DISCOVER]), **identity}, OFFER)
        choice = {REQUESTED_ADDRESS: offer[16:20], SERVER_ID: options_in(offer)[SERVER_ID]}
        request = {MESSAGE_TYPE: bytes([REQUEST]), **identity, **choice}
        ack = exchange(udp, transaction, request, ACK)
    return socket.inet_ntoa(ack[16:20])
