"""What a step may be like: its place in the plan, and what its agent does and suffers."""

from tests.simulator import scripts
from tests.simulator.sketches import AGENTS, CAPABILITY, JUDGE


def conditional(author, step):
    step.when_even = author.numbered(step)


def fanned_out(author, step, least=0):
    named = author.numbered(step) if author.random.random() < 0.4 else None
    if step.items is None and not step.in_item:
        step.items = named or list(range(author.random.randint(least, author.size + 1)))


def swarming(author, step):
    """So many quick steps that workers offer spare slots."""
    if step.items is None and not step.in_item:
        step.items = list(range(12))
        step.script.acts[:] = [scripts.Work(author.random.choice((0, 0.002)))]


def grouped(author, step):
    if not step.in_item:
        fanned_out(author, step)
        step.agent, step.reads, step.members = None, [], author.steps(2, step.visible, prefix=f"{step.id}m")
        step.options = {name: value for name, value in step.options.items() if name == "on_failure"}


def approval(author, step):
    step.agent, step.script.verdict = "user", author.random.choice((True, True, True, False, None))
    if step.script.verdict is None:  # nobody answers
        step.options["timeout"] = 1


def checked(author, step):
    script = step.script
    script.verdict = author.random.choice((True, True, True, False, None))
    if has_file := author.random.random() < 0.8:
        script.acts.append(scripts.WriteFile())
    kinds = [
        ({"expect": "{{ output.n % 5 > 0 }}"}, lambda output: output["n"] % 5 > 0),
        ({"schema": {"properties": {"list": {"maxItems": 2}}}}, lambda output: len(output["list"]) <= 2),
        ({"files": ["*.txt"]}, lambda output: has_file),
        ({"agent": JUDGE}, lambda output: script.verdict),
        ({"agent": "user"}, lambda output: script.verdict),
    ]
    step.checks = author.random.sample(kinds, author.random.randint(1, 2))


def unsafe(author, step):
    step.options["repeatable"] = False


def privileged(author, step):
    step.options["requires"] = [CAPABILITY]


def large(author, step):
    step.script.large = True


def failing(author, step):
    author.add(step.script, scripts.Fail())


def stumbling(author, step):
    author.add(step.script, scripts.Stumble(author.random.randint(1, 3)))


def hanging(author, step):
    step.options["timeout"] = 1.5
    author.add(step.script, scripts.Hang(author.random.choice((0, 1, 1, 2))))


def long_running(author, step):
    author.add(step.script, scripts.Work(author.random.uniform(1, 5)))


def deadly(author, step):
    author.add(step.script, scripts.KillWorker(author.random.choice((1, 2, 2, 3))))


def checkpointing(author, step):
    author.add(step.script, scripts.Checkpoint())


def handing_off(author, step):
    author.add(step.script, scripts.HandOff(author.random.choice(AGENTS)))


def effectful(author, step, script=None):
    choice = author.random.choice
    kind, reach = choice(("plain", "idempotent", "findable")), choice(("step", "step", "run", "project"))
    mishap = choice((None, None, None, None, "refused", "before", "after"))
    author.add(script or step.script, scripts.Effect(kind, reach, choice((True, False)), choice((0.01, 0.2)), mishap))


def contending(author, step):
    author.add(step.script, scripts.Effect(author.random.choice(("plain", "findable")), "project", True, 0.2))


def delegating(author, step, script=None):
    random, child = author.random, author.cast.new_script()
    child.acts += [scripts.Spend(7), random.choice([scripts.Work(0.1)] * 4 + [scripts.Stumble(1), scripts.Fail()])]
    if random.random() < 0.4:
        random.choice((effectful, effectful, delegating))(author, step, child)
    author.add(script or step.script, scripts.Delegate(random.choice(AGENTS), child, random.randint(1, 2)))
