from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception.labels import DEFECT_LABELS
from telemetry.address import Address
from telemetry.mavlink import new_parser, read_tlog, tlog_entry
from telemetry.messages import LABELS, MAX_BYTES, Ack, Phase, Status, decode, encode
from tests.builders import finding

texts = st.text(st.characters(codec="utf-8"), min_size=1, max_size=300)


def test_every_defect_label_can_be_sent():
    assert set(LABELS) == set(DEFECT_LABELS)


def test_version_1_bytes_never_change():
    data = bytes.fromhex(
        "010107000000" "01000000" "0100" "01" "8403" "c0ec4f1c" "602615fb" "51c70000" "96000000"
        "0100" "00d2496b" "34322f33"
    )  # fmt: skip
    assert encode(finding()) == data
    assert decode(data) == finding()


@given(
    st.integers(-(9 * 10**8), 9 * 10**8),
    st.integers(-(18 * 10**8), 18 * 10**8),
    st.sampled_from(LABELS),
)
def test_a_finding_survives_the_link_anywhere_on_earth(latitude, longitude, label):
    sent = finding(
        latitude_deg=latitude / 1e7, longitude_deg=longitude / 1e7, label=label, asset=None
    )
    assert decode(encode(sent)) == sent


@pytest.mark.parametrize(
    "message", [Ack(2**32 - 1, 5, 9), Status(3, Phase.RETURNING, 2, 6, 40, 97, 1, 3, 4)]
)
def test_acks_and_status_survive_the_link(message):
    assert decode(encode(message)) == message


@given(texts)
def test_any_asset_name_fits_one_tunnel_and_one_status_text(asset):
    sent = finding(asset=asset, label="plastic_debris", number=4_000_000)
    assert len(encode(sent)) <= MAX_BYTES
    assert asset.startswith(decode(encode(sent)).asset.removesuffix("~"))
    assert len(sent.status_text().encode()) <= 50


def test_the_longest_span_id_arrives_whole():
    asset = f"{'a' * 45}-{'b' * 45}"
    assert decode(encode(finding(asset=asset))).asset == asset


@given(st.sampled_from([b"", b"\1\1", b"\1\2", b"\1\3"]), st.binary(max_size=140))
def test_junk_is_refused_or_is_a_message_in_its_own_right(head, body):
    with suppress(ValueError):
        assert encode(decode(head + body)) == head + body


def test_another_version_is_refused():
    with pytest.raises(ValueError, match="version 2"):
        decode(b"\2" + encode(finding())[1:])


def test_a_log_cut_by_power_loss_keeps_its_whole_entries(tmp_path):
    parser = new_parser(1, 1)
    packet = parser.heartbeat_encode(2, 12, 0, 0, 3).pack(parser)
    (log := tmp_path / "t.tlog").write_bytes((tlog_entry(5.0, packet) * 3)[:-2])
    assert list(read_tlog(log)) == [(5.0, packet)] * 2


def test_an_address_without_a_host_is_loopback():
    assert str(Address.parse("udpin://:14540")) == "udpin://127.0.0.1:14540"


@pytest.mark.parametrize("url", ["14540", "udp://:1", "udpin://x:70000", "serial:///dev/ttyS0"])
def test_a_bad_address_says_how_to_write_one(url):
    with pytest.raises(ValueError, match="Write udpin://HOST:PORT"):
        Address.parse(url)
