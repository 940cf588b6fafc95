"""The traits of budgets, holds, reviews, people and early ends."""

from tests.simulator import scripts, traits
from tests.simulator.sketches import JUDGE, RISKY

KEYS = ("k", "l")
SHORT_WAIT_SECONDS = 1
_AMOUNTS = {
    "steps": (1, 2),
    "calls": (1, 3),
    "tokens": (40, 120, 400),
    "cost_usd": (0.04, 0.2),
    "timeout": (0.2, 1),
    "concurrency": (1, 2),
}


def some_budget(random, units=()):
    units = units or random.sample([*_AMOUNTS, "tokens"], random.choice((1, 1, 2)))
    return {unit: random.choice(_AMOUNTS[unit]) for unit in units}


def _often_fanned_out(author, step):
    if author.random.random() < 0.5:
        traits.fanned_out(author, step, least=2)


def budgeted(author, step):
    if author.random.random() < 0.5:
        _often_fanned_out(author, step)
    names = ["budget"] if step.items is None else author.random.sample(["budget", "item_budget"], 2)
    for name in names[: author.random.randint(1, 2)]:
        step.options[name] = some_budget(author.random)


def reserving(author, step):
    author.add(step.script, scripts.Reserve(author.random.choice((10, 60, 150))))


def narrow(author, step):
    traits.fanned_out(author, step, least=2)
    if step.items is not None:
        step.options["max_parallel"] = author.random.choice((1, 1, 2))


def keyed(author, step):
    _often_fanned_out(author, step)
    step.options["keys"] = author.random.sample(KEYS, author.random.randint(1, 2))


def throttled(author, step):
    """The limits are the team's, so this only makes a crowd."""
    _often_fanned_out(author, step)


def pausing(author, step):
    author.add(step.script, scripts.Pause(author.random.choice((0.05, 0.5, 1.5))))


def prioritised(author, step):
    step.options["priority"] = author.random.choice((-1, 1, 5))


def reviewed(author, step):
    random, script = author.random, step.script
    script.drafts, step.options["max_rounds"] = random.choice(((1,), (1,), (1, 2), (1, 1))), random.choice((1, 2, 3, 3))
    by_agent = [({"agent": agent}, lambda output: script.verdict) for agent in (JUDGE, "user")]
    check = random.choice([({"schema": {"not": {"required": ["draft"]}}}, lambda output: True), *by_agent])
    if check[0] not in [each for each, _ in step.checks]:
        step.checks = [*step.checks, check]


def decided_by_agent(author, step):
    step.options.pop("on_failure", None)
    step.options["decider"] = JUDGE
    author.random.choice((traits.failing, reviewed))(author, step)


def form(author, step):
    step.agent, step.script.verdict = "user", author.random.choice((True, True, None))
    step.options["form"] = {"n": {"type": "number", "default": scripts.DEFAULT}}
    if step.script.verdict is None:
        fallback = author.random.choice(("fail", "skip", "defaults"))
        step.options |= {"wait_timeout": SHORT_WAIT_SECONDS, "fallback": fallback}


def asking(author, step):
    manner = author.random.choice(("answered", "answered", "ignored", "defaulted"))
    author.add(step.script, scripts.Ask(manner))
    if manner != "answered":
        step.options["wait_timeout"] = SHORT_WAIT_SECONDS


def risky(author, step):
    if author.random.random() < 0.2 and not any(isinstance(act, scripts.HandOff) for act in step.script.acts):
        author.add(step.script, scripts.HandOff(RISKY))
        return
    if author.random.random() < 0.3:  # each round needs an approval of its own
        reviewed(author, step)
    step.agent, step.script.consent = RISKY, author.random.choice((True, True, True, False, None))
    if step.script.consent is None:
        step.options |= {"wait_timeout": SHORT_WAIT_SECONDS, "fallback": author.random.choice(("fail", "skip"))}


def tolerant(author, step):
    traits.fanned_out(author, step, least=2)
    if step.items is not None:
        step.options["tolerate"] = author.random.choice((0.3, 0.5, 1.0))
        author.add(author.random.choice(step.members or [step]).script, scripts.FailEvenItems())


def stopping(author, step):
    step.options["stop"] = [
        {"when": "{{ output.n % 3 > 0 }}", "reason": "enough", "fail": author.random.random() < 0.3}
    ]
