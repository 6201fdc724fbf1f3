"""The store on a real etcd: large edits, failures of etcd itself, TLS and sign-in."""

import asyncio
import base64
import ipaddress
import random
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec.structs import replace

from tamis.cluster.etcd import store
from tamis.cluster.etcd.gateway import Gateway
from tamis.cluster.etcd.journal import Journal
from tamis.cluster.etcd.keyspace import Keyspace
from tamis.cluster.records import Tombstone
from tamis.cluster.service import Edit
from tamis.cluster.store import StoreUnavailableError
from tamis.errors import IllegalArgumentError, TamisError
from tests.cluster.etcd import Etcd
from tests.cluster.nodes import Nodes, eventually

NO_MASTER = {"node.roles": "data"}  # which would drop the tombstones that stand for any record here


def put(member, *records):
    member.run(member.node.cluster.update(lambda _: Edit(put=records)))


def noise(size, seed=0):
    return (base64.b64encode(random.Random(seed).randbytes(size)).decode(),)


def test_an_edit_beyond_etcds_limits_is_seen_whole(nodes):
    writer, reader = nodes.start(2, NO_MASTER)
    sizes, apply = set(), reader.node.cluster._apply

    async def note_size(state):
        sizes.add(len(state.tombstones))
        await apply(state)

    reader.node.cluster._apply = note_size
    records = [Tombstone(index_uuid=str(n), holders=noise(10_000, n)) for n in range(300)]
    put(writer, *records)
    eventually(lambda: list(reader.state.tombstones.values()) == sorted(records, key=lambda record: record.key))
    writer.run(writer.node.cluster.update(lambda _: Edit(delete=records)))
    eventually(lambda: not reader.state.tombstones)
    assert sizes == {0, 300}
    with pytest.raises(IllegalArgumentError, match="the limit is"):
        put(writer, Tombstone(index_uuid="huge", holders=noise(2 << 20)))


def test_large_and_small_edits_race_without_losing_one(nodes):
    members = nodes.start(3, NO_MASTER)
    put(members[0], *(Tombstone(index_uuid=str(n)) for n in range(130)))

    def append(member, width):
        def derive(state):
            records = (state.tombstones[str(n)] for n in range(width))
            return Edit(put=[replace(record, holders=(*record.holders, "x")) for record in records])

        eventually(lambda: member.state.tombstones)
        for _ in range(4):
            member.run(member.node.cluster.update(derive))

    with ThreadPoolExecutor() as racers:
        list(racers.map(append, members, (130, 130, 1)))
    eventually(lambda: [len(members[2].state.tombstones[n].holders) for n in ("0", "129")] == [12, 8])


def test_a_large_edit_is_applied_when_it_returns_though_the_watch_lags(nodes, monkeypatch):
    writer, take = nodes.add(NO_MASTER), Keyspace._take

    async def take_late(keys, changes):
        await asyncio.sleep(0.05)
        await take(keys, changes)

    monkeypatch.setattr(Keyspace, "_take", take_late)
    put(writer, *(Tombstone(index_uuid=str(n)) for n in range(200)))
    assert len(writer.state.tombstones) == 200


def test_a_large_edit_whose_node_stops_half_way_is_finished_by_another(nodes, monkeypatch):
    writer, other = nodes.start(2, NO_MASTER)
    finish = Journal._finish

    async def fail_on_writer(journal, held):
        if journal is writer.node.membership._store._journal:
            raise StoreUnavailableError("cut off")
        await finish(journal, held)

    monkeypatch.setattr(Journal, "_finish", fail_on_writer)
    with pytest.raises(StoreUnavailableError):
        put(writer, *(Tombstone(index_uuid=str(n)) for n in range(200)))
    assert not other.state.tombstones
    writer.stop()
    eventually(lambda: len(other.state.tombstones) == 200)


def test_nodes_carry_on_without_one_member_of_etcd(tmp_path):
    quick = ("--heartbeat-interval=50", "--election-timeout=500")
    with Etcd(tmp_path, members=3, options=quick) as etcd, Nodes(tmp_path, etcd, NO_MASTER) as nodes:
        writer, reader = nodes.start(2)
        etcd.members[0].freeze()
        put(writer, Tombstone(index_uuid="a"))
        eventually(lambda: "a" in reader.state.tombstones)
        assert len(reader.state.nodes) == 2


def test_an_outage_that_ends_every_lease_fails_no_node(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 1)
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd, {"etcd.lease_ttl": "2s"}) as nodes:
        first, second = nodes.start(2)
        first.ok("PUT", "/books?wait_for_active_shards=all")
        before = first.state
        etcd.members[0].freeze()
        assert first.call("PUT", "/other")[0] == 503
        assert second.ok("PUT", "/books/_doc/1?refresh", {})["_shards"]["successful"] == 2
        assert first.ok("GET", "/books/_count")["count"] == 1
        time.sleep(2)
        etcd.members[0].thaw()
        eventually(
            lambda: (
                first.call("PUT", "/_cluster/settings", {"persistent": {"cluster.max_shards_per_node": 9}})[0] == 200
            )
        )
        assert first.state.nodes == before.nodes
        assert all(first.state.shards[key] == record for key, record in before.shards.items())


def test_the_master_compacts_etcds_history(nodes):
    member = nodes.add({"etcd.history": "100ms"})
    url = f"{nodes.etcd.urls}/v3/kv/range"
    put(member, Tombstone(index_uuid="a"))
    eventually(lambda: b"compacted" in nodes.etcd.http.request("POST", url, json={"key": "AA==", "revision": 1}).data)
    put(member, Tombstone(index_uuid="b"))


@pytest.mark.parametrize("mishap", ["compacted", "stalled"])
def test_a_node_whose_watch_fails_lists_again(nodes, monkeypatch, mishap):
    writer, stream, watches = nodes.add(NO_MASTER), Gateway.stream, count()

    async def first_stream_fails(gateway, *arguments):
        if next(watches) == 0:
            for uuid in "abc":
                put(writer, Tombstone(index_uuid=uuid))
            if mishap == "stalled":
                await asyncio.Event().wait()
            nodes.etcd.call(
                "kv/compaction", {"revision": nodes.etcd.call("kv/range", {"key": "AA=="})["header"]["revision"]}
            )
        async for messages in stream(gateway, *arguments):
            yield messages

    monkeypatch.setattr(Gateway, "stream", first_stream_fails)
    reader = nodes.add(NO_MASTER)
    eventually(lambda: sorted(reader.state.tombstones) == ["a", "b", "c"])


def write_certificate(path):
    """Self-signed, with its key beside it, for loopback."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, path.stem)])
    period = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *period)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem))
    path.with_suffix(".key").write_bytes(private)
    return path


def test_tls_with_a_client_certificate_and_a_password_whose_token_expires(tmp_path):
    trusted, stranger = write_certificate(tmp_path / "trusted.pem"), write_certificate(tmp_path / "stranger.pem")
    context = ssl.create_default_context(cafile=trusted)
    key = trusted.with_suffix(".key")
    context.load_cert_chain(trusted, key)
    options = [f"--cert-file={trusted}", f"--key-file={key}", f"--trusted-ca-file={trusted}"]
    (tmp_path / "right").write_text("secret\n")
    (tmp_path / "wrong").write_text("guess\n")
    settings = {
        "etcd.ssl.certificate_authorities": trusted,
        "etcd.ssl.certificate": trusted,
        "etcd.ssl.key": key,
        "etcd.user": "root",
        "etcd.password_file": tmp_path / "right",
    }
    with (
        Etcd(tmp_path, options=[*options, "--client-cert-auth", "--bcrypt-cost=4"], tls=context) as etcd,
        Nodes(tmp_path, etcd, settings) as nodes,
    ):
        etcd.call("auth/user/add", {"name": "root", "password": "secret"})
        etcd.call("auth/user/grant", {"user": "root", "role": "root"})
        etcd.call("auth/enable", {})
        for mistake, cause in (
            ({"etcd.password_file": tmp_path / "wrong"}, "invalid user ID or password"),
            ({"etcd.user": "", "etcd.password_file": ""}, "user name is empty"),
            ({"etcd.ssl.certificate_authorities": stranger}, "certificate verify failed"),
            ({"etcd.ssl.certificate": tmp_path / "absent"}, "cannot load"),
        ):
            with pytest.raises(TamisError, match=cause):
                nodes.add(mistake)
        member = nodes.add()
        member.node.membership._store._keys._gateway._credentials["Authorization"] = "expired.1"
        put(member, Tombstone(index_uuid="a"))
        assert "secret" not in str(member.ok("GET", "/_nodes"))
