"""Tells the team's webhook that a run waits for a person."""

from waybill.logs import log

WEBHOOK = "webhook"  # in place of an address, in the outbox
TRIES = 5


async def notify(url: str, notice_id: str, notice: bytes) -> None:
    """A notice may arrive twice, under one id. One that cannot be delivered is dropped: the question still stands."""
    import httpx
    from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

    headers = {"Content-Type": "application/json", "Idempotency-Key": notice_id}
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(httpx.HTTPError),
        stop=stop_after_attempt(TRIES),
        wait=wait_exponential(0.25),
        reraise=True,
    )
    try:
        async with httpx.AsyncClient(timeout=5) as client:
            async for attempt in retrying:
                with attempt:
                    (await client.post(url, content=notice, headers=headers)).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The error's text holds the URL, which is often a secret.
        cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        log().warning("the team's webhook did not take a notice", cause=cause)
