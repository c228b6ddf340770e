import os
import socket
from contextlib import closing

import pytest

from ground.listeners import MavlinkListener, ZmqListener
from ground.receiver import Receiver
from ground.store import GroundStore
from sim.radio import free_udp_port
from telemetry.address import Address
from telemetry.mavlink import new_parser, tunnel_fields, tunnel_payload
from telemetry.messages import Ack, decode, encode
from telemetry.zmq_link import ZmqLink
from tests.builders import eventually, finding


def packed(payload):
    parser = new_parser(1, 195)
    return parser.tunnel_encode(**tunnel_fields(payload, 0)).pack(parser)


def test_zmq_carries_a_finding_down_and_its_ack_up(tmp_path):
    listener = ZmqListener("tcp://127.0.0.1:*")
    with (
        closing(Receiver(GroundStore(tmp_path), [listener])) as receiver,
        closing(ZmqLink(listener.url)) as link,
    ):
        assert eventually(lambda: link.send(encode(finding())) or receiver.poll()) == [finding()]
        assert decode(eventually(link.receive)[0]) == Ack(7, 1, 1)


def test_a_serial_radio_carries_a_finding_in_pieces_among_noise(tmp_path):
    radio, device = os.openpty()
    listener = MavlinkListener(Address("serial", os.ttyname(device), 57600))
    with closing(Receiver(GroundStore(tmp_path), [listener])) as receiver:
        data = b"\0noise" + packed(b"\1\1bad") + packed(encode(finding()))
        os.write(radio, data[:-9])
        assert eventually(lambda: receiver.poll() or receiver.malformed) == 1
        os.write(radio, data[-9:])
        assert eventually(receiver.poll) == [finding()]
        parser = new_parser()
        replies = eventually(
            lambda: [*filter(tunnel_payload, parser.parse_buffer(os.read(radio, 999)) or [])]
        )
    assert decode(tunnel_payload(replies[0])) == Ack(7, 1, 1)


def test_its_heartbeat_is_not_a_ground_stations(tmp_path):
    address, parser = Address("udpin", "127.0.0.1", free_udp_port()), new_parser(1, 1)
    with (
        closing(MavlinkListener(address)) as listener,
        socket.socket(type=socket.SOCK_DGRAM) as px4,
    ):
        px4.settimeout(5)
        px4.sendto(
            parser.heartbeat_encode(2, 12, 0, 0, 3).pack(parser), (address.place, address.number)
        )
        assert [*listener.poll(), *listener.poll()] == []
        (heartbeat,) = parser.parse_buffer(px4.recv(999))
    assert (heartbeat.get_type(), heartbeat.type) == ("HEARTBEAT", 0)


def test_it_never_takes_the_pilots_port():
    with socket.socket(type=socket.SOCK_DGRAM) as pilot:
        pilot.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        pilot.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="another program is listening"):
            MavlinkListener(Address("udpin", *pilot.getsockname()))
