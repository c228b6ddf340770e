"""The real outbox against the real receiver, in simulated time."""

import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ground.receiver import Receiver
from ground.store import GroundStore
from telemetry.mavlink import MavlinkLink, new_parser
from telemetry.messages import Ack, Phase, Status, encode
from telemetry.outbox import Outbox
from telemetry.record import FlightRecord
from tests.builders import features, finding, pose


class BadAir:
    """Both ends of a link that loses, repeats and reorders."""

    def __init__(self, loss, seed):
        self.loss, self.rng, self.down, self.up = loss, random.Random(seed), [], []

    def carry(self, queue, payload):
        queue += [payload] * (self.rng.random() >= self.loss) * self.rng.choice([1, 1, 2])
        self.rng.shuffle(queue)

    def send(self, payload):
        self.carry(self.down, payload)
        return 0.1

    def announce(self, text):
        return None

    def receive(self):
        return [self.up.pop()] if self.up else []

    def poll(self):
        if self.down:
            yield self.down.pop(), lambda reply: self.carry(self.up, reply)

    def close(self):
        pass


def recorded(folder, count):
    record = FlightRecord(folder)
    record.add_photo("1.0", folder / "a.jpg", pose())
    revise(record, *(finding(n + 1, flight=record.flight) for n in range(count)))
    return record


def revise(record, *findings):
    record.finish_photo(record.photos()[0], "w", [], findings)


def status(record):
    return Status(record.flight, Phase.INSPECTING, 0, 0, 0, 0, 0, 0, 0)


@settings(max_examples=8)
@given(st.floats(0, 0.6), st.integers(0, 1000))
def test_every_finding_arrives_once_through_loss_and_restarts(tmp_path_factory, loss, seed):
    folder = tmp_path_factory.mktemp("flight")
    record, air, news = recorded(folder, 8), BadAir(loss, seed), []
    for tick in range(3000):
        if tick in (0, 20, 45):
            outbox = Outbox(FlightRecord(folder), [air])
            receiver = Receiver(GroundStore(folder / "ground"), [air])
        if tick == 30:
            revise(record, finding(2, flight=record.flight, revision=2, score=0.95))
        outbox.pump(tick * 0.05, status(record))
        news += [(f.number, f.revision) for f in receiver.poll()]
        if tick > 45 and not record.unacknowledged():
            break
    assert len(news) == len(set(news))
    assert sorted(receiver.store.findings.values(), key=lambda f: f.number) == record.findings()
    assert len(features(folder / "ground" / "findings.geojson")) == 8


def test_one_working_link_is_enough(tmp_path):
    record, dead, alive = recorded(tmp_path, 3), BadAir(1, 0), BadAir(0, 0)
    outbox, receiver = Outbox(record, [dead, alive]), Receiver(GroundStore(tmp_path), [dead, alive])
    for tick in range(100):
        outbox.pump(tick * 0.05, status(record))
        receiver.poll()
    assert len(receiver.store.findings) == 3
    assert not record.unacknowledged()


def test_a_wrong_ack_silences_nothing(tmp_path):
    record, air = recorded(tmp_path, 1), BadAir(1, 0)
    revise(record, finding(flight=record.flight, revision=2))
    wrong = [Ack(record.flight ^ 1, 1, 2), Ack(record.flight, 1, 1), Ack(record.flight, 1, 3)]
    air.up = [b"junk", *map(encode, wrong)]
    outbox = Outbox(record, [air])
    for tick in range(5):
        outbox.pump(tick, status(record))
    assert [f.revision for f in record.unacknowledged()] == [2]


def test_mavlink_keeps_to_its_budget_and_tells_the_pilot_once(tmp_path):
    record, parser, sent = recorded(tmp_path, 20), new_parser(1, 195), []

    def send_fields(name, fields):
        fields = {k: v.encode() if isinstance(v, str) else v for k, v in fields.items()}
        packet = getattr(parser, f"{name.lower()}_encode")(**fields)
        sent.append((now_s, name, len(packet.pack(parser))))

    outbox = Outbox(record, [MavlinkLink(send_fields, 400)])
    for tick in range(3000):
        outbox.pump(now_s := tick * 0.01, status(record))
    assert 300 < sum(size for *_, size in sent[:-1]) / 30 <= 400
    assert min(later[0] - earlier[0] for earlier, later in pairwise(sent)) >= 0.02
    assert [name for _, name, _ in sent].count("STATUSTEXT") == 20


def test_the_ground_acknowledges_nothing_that_it_could_not_store(tmp_path, monkeypatch):
    air = BadAir(0, 0)
    air.down = [encode(finding())]
    receiver = Receiver(GroundStore(tmp_path), [air])

    def full_disk(_):
        raise OSError("no space")

    monkeypatch.setattr(receiver.store, "add", full_disk)
    with pytest.raises(OSError, match="no space"):
        receiver.poll()
    assert air.up == []


def test_a_newer_database_is_refused(tmp_path):
    FlightRecord(tmp_path)._db.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="needs a newer Spanwatch"):
        FlightRecord(tmp_path)
