import os
from pathlib import Path

HERE = Path(__file__).parent


def _note(text):
    with (HERE / "acts").open("a") as file:
        file.write(f"{text}\n")


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    (HERE / "runner.pid").write_text(str(os.getpid()))
    _note(f"add {a} {b}")
    return a + b


def divide(a: int, b: int) -> float:
    return a / b


async def post(text: str, ctx) -> str:
    _note(f"post {text}")
    if text == "die":
        os.kill(os.getpid(), 9)
    if text == "ask":
        await ctx.ask("Really?")
    if text == "raise":
        raise TimeoutError("no answer from the site")
    (ctx.out / "posted.txt").write_text(text)
    return f"posted by {ctx.step_id}"


def pay(amount: int) -> str:
    _note(f"pay {amount}")
    return "paid"


def variables() -> dict[str, str]:
    return dict(os.environ)


def tide(harbour: str) -> str:
    """Gives the time of high water."""
    return "noon"


def echo(data):
    _note(f"echo {data}")
    if data == "fail":
        raise ValueError("it broke")
    return data
