"""Plays a host on ibsim: sends one SA request and prints the reply's status and record, in hex.

    sa_host.py SM_LID METHOD ATTRIBUTE MASK RECORD
"""
import ctypes
import signal
import struct
import sys

ADDRESS_SIZE, MAD_SIZE, HEADER_SIZE = 64, 256, 56


def main(sm_lid, method, attribute, mask, record):
    umad = ctypes.CDLL("libibumad.so.3")
    port = umad.umad_open_port(None, 0)
    agent = umad.umad_register(port, 3, 2, 1, None)
    request = struct.pack(">BBBB4xQH30xQ", 1, 3, 2, method, 1, attribute, mask) + record
    packet = ctypes.create_string_buffer(bytes(ADDRESS_SIZE) + request, ADDRESS_SIZE + MAD_SIZE)
    umad.umad_set_addr(packet, sm_lid, 1, 0, 0x80010000)
    umad.umad_send(port, agent, packet, MAD_SIZE, 30000, 0)
    if umad.umad_recv(port, packet, ctypes.byref(ctypes.c_int(MAD_SIZE)), 30000) < 0:
        sys.exit("no reply")
    reply = packet.raw[ADDRESS_SIZE:]
    print(reply[4:6].hex(), reply[HEADER_SIZE:].hex(), flush=True)
    signal.alarm(2)  # ibsim's exit handler frees this client's slot, but can hang


if __name__ == "__main__":
    main(*(int(word) for word in sys.argv[1:5]), bytes.fromhex(sys.argv[5]))
