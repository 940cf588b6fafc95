"""Looking rows up by key reads only those rows, even before PostgreSQL has statistics."""

import pytest
from waybill.core.slice import Slice
from waybill.ledger.history import read_steps

from tests.ledger.driver import submit


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
async def test_a_look_up_does_not_read_the_whole_project(driver, ledger):
    await driver.commit(*(submit(f"r{number}") for number in range(40)))
    rows_read = "SELECT sum(idx_tup_fetch + seq_tup_read) FROM pg_stat_xact_user_tables"
    async with ledger.transaction() as locked:
        ((before,),) = await locked.session.fetch(rows_read)
        assert list(await read_steps(locked.session, ledger.project, "r1", ["first", "first", "none"])) == ["first"]
        await locked.load_steps(Slice(ledger.project), {"r2/first"})
        ((after,),) = await locked.session.fetch(rows_read)
    assert after - before < 10
