"""Random plans, and the limits of the team that works on them."""

from tests.simulator import feature_traits as features
from tests.simulator import scripts, traits
from tests.simulator.sketches import AGENTS, DOERS, Draft, Sketch

# With how often a seed has each. Those that take the step away from its agent come first.
TRAITS = {
    traits.conditional: 2,
    traits.grouped: 1,
    traits.fanned_out: 2,
    traits.approval: 1,
    traits.swarming: 2,
    features.form: 1,
    features.tolerant: 1.5,
    features.narrow: 1,
    features.budgeted: 4,
    features.reserving: 2,
    features.keyed: 2,
    features.throttled: 2,
    features.pausing: 1.5,
    features.prioritised: 1.5,
    traits.checked: 2,
    features.reviewed: 2,
    features.decided_by_agent: 1,
    features.asking: 1.5,
    features.stopping: 1.5,
    traits.unsafe: 3,
    traits.privileged: 1.5,
    traits.large: 0.5,
    traits.failing: 2,
    traits.stumbling: 1.5,
    traits.hanging: 1,
    traits.long_running: 1.5,
    traits.deadly: 0.7,
    traits.checkpointing: 1,
    traits.handing_off: 1.5,
    features.risky: 2,
    traits.effectful: 7,
    traits.contending: 2,
    traits.delegating: 1.5,
}
OF_GROUPS_TOO = (features.tolerant, features.narrow, features.budgeted, features.prioritised)
OF_SEQUELS = (traits.conditional, features.stopping, features.budgeted, traits.failing)
OF_CROWDS = (
    features.keyed,
    features.throttled,
    features.pausing,
    features.prioritised,
    traits.contending,
    traits.deadly,
)


class Author:
    """Writes one seed's plans, with some of the traits: a few that meet often find more than all that meet seldom."""

    def __init__(self, random, cast, size):
        self.random = random
        self.cast = cast
        self.size = size
        count = random.choice((1, 2, 2, 3) if size < 3 else (4, 8, 16))
        drawn = random.choices(list(TRAITS), TRAITS.values(), k=count)
        self.traits = [trait for trait in TRAITS if trait in drawn]
        self.wants_crowd = any(trait in OF_CROWDS for trait in self.traits)
        self.wants_sequel = any(trait in OF_SEQUELS for trait in self.traits) or random.random() < 0.15
        self._chance = min(0.7, 2 / count)

    def limit(self, trait):
        """For an agent or a key."""
        limits = [{"concurrency": 1}, {"concurrency": 2}, {"rate": "5/s"}, {"concurrency": 1, "rate": "20/s"}]
        return self.random.choice(limits) if trait in self.traits and self.random.random() < 0.8 else None

    def plan(self, count):
        random, options = self.random, {}
        if features.reserving in self.traits or (features.budgeted in self.traits and random.random() < 0.5):
            options["budget"] = features.some_budget(random)
        if features.narrow in self.traits and random.random() < 0.4:
            options["serial"] = True
        if features.prioritised in self.traits:
            options["priority"] = random.choice((0, 0, 3))
        return Draft(self.steps(count), options)

    def steps(self, count, outer=(), prefix="s"):
        steps = []
        for number in range(count):
            steps.append(self.step(f"{prefix}{number}", [*outer, *steps], in_item=prefix != "s"))
        return steps

    def step(self, step_id, visible, *, in_item=False):
        random, script = self.random, self.cast.new_script()
        agent = AGENTS[0] if self.wants_crowd and random.random() < 0.6 else random.choice(AGENTS)
        step = Sketch(step_id, script, agent, visible, in_item)
        for earlier in random.sample(
            visible, min(len(visible), random.choice((0, 0 if self.wants_crowd else 1, 1, 2)))
        ):
            (step.reads if random.random() < 0.8 else step.waits_for).append(earlier.id)
        step.options = {"retry_delay": random.choice((0.01, 0.1, 0.7)), "max_attempts": random.choice((1, 2, 3, 3))}
        if route := random.choice(("abort_plan", "continue", "continue", "ask_commander", None)):
            step.options["on_failure"] = route
        script.acts += [scripts.Spend(random.randint(1, 99)), scripts.Work(random.choice((0, 0.01, 0.1, 0.4)))]
        for trait in self.traits:
            if (step.agent in DOERS or (step.members and trait in OF_GROUPS_TOO)) and random.random() < self._chance:
                trait(self, step)
        return step

    def add(self, script, act):
        script.acts.insert(self.random.randint(0, len(script.acts)), act)

    def numbered(self, step):
        choices = [each.id for each in step.visible if each.gives_number]
        return self.random.choice(choices) if choices else None
