"""Plays every host on ibsim at once: joins each port, by proxy, to that many IPoIB groups.

    join_groups.py SM_LID GROUPS FILE_OF_PORT_GUIDS
"""
import ctypes
import signal
import struct
import sys
from pathlib import Path

ADDRESS_SIZE, MAD_SIZE, IN_FLIGHT, PATIENCE_MS = 64, 256, 32, 60000
SET, MC_MEMBER_RECORD, TO_CREATE = 2, 0x38, 0x130c7


def request(number, group, guid):
    return struct.pack(">BBBB4xQH30xQ" "QQQQI4xH6xB", 1, 3, 2, SET, number, MC_MEMBER_RECORD,
                       TO_CREATE, 0xff12401bffff0000, group, 0xfe80 << 48, guid, 0xb1b, 0xffff, 1)


def main(sm_lid, groups, guids):
    umad = ctypes.CDLL("libibumad.so.3")
    port = umad.umad_open_port(None, 0)
    agent = umad.umad_register(port, 3, 2, 1, None)
    joins = [(group + 1, guid) for guid in guids for group in range(groups)]
    packet = ctypes.create_string_buffer(ADDRESS_SIZE + MAD_SIZE)
    for number in range(len(joins) + IN_FLIGHT):
        if number >= IN_FLIGHT:
            if umad.umad_recv(port, packet, ctypes.byref(ctypes.c_int(MAD_SIZE)), PATIENCE_MS) < 0:
                sys.exit("no reply")
            if status := int.from_bytes(packet.raw[ADDRESS_SIZE + 4:][:2], "big"):
                sys.exit(f"status {status:#x}")
        if number < len(joins):
            packet.raw = bytes(ADDRESS_SIZE) + request(number + 1, *joins[number]).ljust(MAD_SIZE,
                                                                                         b"\0")
            umad.umad_set_addr(packet, sm_lid, 1, 0, 0x80010000)
            umad.umad_send(port, agent, packet, MAD_SIZE, PATIENCE_MS, 0)
    print("joined", flush=True)
    signal.alarm(2)  # ibsim's exit handler frees this client's slot, but can hang


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]),
         [int(word, 16) for word in Path(sys.argv[3]).read_text().split()])
