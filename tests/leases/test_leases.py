import asyncio

import pytest
import redis
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.heartbeat import Heartbeat, Held
from waybill.leases.memory import MemoryLeases
from waybill.leases.redis import RedisLeases
from waybill.operations.fleet_secrets import write_secrets
from yarl import URL

from tests.servers import Proxy
from tests.waiting import first_true

BRIEF_SECONDS = 0.02


def heartbeat(worker="w1", count=1, project="shop"):
    held = Held(task_id="t1", agent="scan", running=True, progress="größe \0 3/4")
    return Heartbeat(project=project, worker=worker, count=count, agents={"scan": ["r1"]}, attempts={7: held})


async def lapse():
    await asyncio.sleep(2 * BRIEF_SECONDS)  # Redis's clock cannot be advanced


@pytest.fixture(params=["memory", "redis"])
def back_end(request):
    return MemoryLeases() if request.param == "memory" else RedisLeases(request.getfixturevalue("redis_url"))


@pytest.fixture
async def leases(back_end):
    yield back_end
    await back_end.close()


@pytest.fixture
def plain(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


on_redis = pytest.mark.parametrize("back_end", ["redis"], indirect=True)


async def test_the_latest_heartbeat_of_each_worker_is_read_by_project(leases):
    assert await leases.read("shop") == []
    for each in (heartbeat(), heartbeat("w2"), heartbeat(count=2), heartbeat(project="bank")):
        await leases.beat(each, 60)
    assert sorted(await leases.read("shop"), key=lambda each: each.worker) == [heartbeat(count=2), heartbeat("w2")]
    assert await leases.read("bank") == [heartbeat(project="bank")]


async def test_each_heartbeat_lapses_by_itself(leases):
    await leases.beat(heartbeat("renewed"), BRIEF_SECONDS)
    await leases.beat(heartbeat("renewed"), 60)
    await leases.beat(heartbeat("silent"), BRIEF_SECONDS)
    await lapse()
    assert await leases.read("shop") == [heartbeat("renewed")]


@on_redis
async def test_stale_workers_do_not_pile_up_when_nobody_reads(leases, plain):
    await leases.beat(heartbeat(), 60)
    for number in range(20):
        await leases.beat(heartbeat(f"gone{number}"), BRIEF_SECONDS)
    await leases.beat(heartbeat(project="abandoned"), BRIEF_SECONDS)
    await lapse()
    await leases.beat(heartbeat(), 60)
    assert sorted(plain.keys()) == [b"waybill:shop:heartbeats", b"waybill:shop:lapses"]
    assert (plain.hlen("waybill:shop:heartbeats"), plain.zcard("waybill:shop:lapses")) == (1, 1)


@on_redis
async def test_an_unreadable_entry_is_skipped(leases, plain):
    await leases.beat(heartbeat(), 60)
    misplaced = heartbeat(project="bank").model_dump_json()
    plain.hset("waybill:shop:heartbeats", mapping={"a": b"\xff", "b": "", "c": '{"count": -1}', "d": misplaced})
    assert await leases.read("shop") == [heartbeat()]


@on_redis
async def test_the_first_call_after_a_wipe_or_a_restart_works(leases, redis_server):
    await leases.beat(heartbeat(), 60)
    redis_server.wipe()
    assert await leases.read("shop") == []
    redis_server.kill()
    redis_server.start()
    await leases.beat(heartbeat(count=2), 60)
    assert await leases.read("shop") == [heartbeat(count=2)]


async def test_a_silent_or_absent_redis_is_unavailable_until_it_is_back(redis_url):
    with Proxy(redis_url) as proxy:
        leases = RedisLeases(proxy.url)
        await leases.beat(heartbeat(), 60)
        proxy.stall(True)
        with pytest.raises(Unavailable, match="did not answer"):
            await leases.read("bank")
        proxy.stall(False)
        assert await leases.read("shop") == [heartbeat()]  # and not the late answer about the bank
        proxy.refuse(True)
        proxy.cut()
        with pytest.raises(Unavailable, match=str(proxy.port)):
            await leases.beat(heartbeat(), 60)
        proxy.refuse(False)
        assert await leases.read("shop") == [heartbeat()]
        await leases.close()


async def test_a_slow_resolver_is_asked_once_and_waited_for(redis_url, slow_resolver, monkeypatch):
    monkeypatch.setattr("waybill.leases.redis._PATIENCE_SECONDS", slow_resolver.seconds / 5)
    leases = RedisLeases(redis_url.replace("127.0.0.1", slow_resolver.name))

    async def is_read():
        return await leases.read("shop") == []

    await first_true(is_read, 20, despite=[Unavailable])
    assert slow_resolver.asked == 1
    await leases.close()


@pytest.mark.parametrize("url", ["", "host:6379", "redis://:secret/x@host", "redis://host/two", "redis://host?x=1"])
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(Refused, match="redis://") as raised:
        RedisLeases(url)
    assert "secret" not in str(raised.value)


async def test_a_workers_generated_login_may_ping_and_beat_but_not_read(redis_url, tmp_path):
    write_secrets(tmp_path, "default", ["a"])
    rule = next(line for line in (tmp_path / "redis/redis.conf").read_text().splitlines() if ".default.a " in line)
    with redis.Redis.from_url(redis_url) as admin:
        admin.execute_command("ACL", "SETUSER", *rule.split()[1:])
    login = URL((tmp_path / "agents/a/WAYBILL_REDIS_URL").read_text().strip())
    leases = RedisLeases(str(login.with_host(URL(redis_url).host).with_port(URL(redis_url).port)))
    await leases.ping("default")
    await leases.beat(Heartbeat(project="default", worker="a.w", count=1, agents={}, attempts={}), BRIEF_SECONDS)
    with pytest.raises(Unavailable, match="cannot use Redis"):
        await leases.read("default")
    await leases.close()
