"""The real core, ledger and worker protocol on a fake clock and network.

`World` is the stage, for stories told by hand. `seeds.simulate` fills one with random plans and faults.
A feature joins with an act in `scripts`, a trait in `plans.TRAITS`, a checker in `invariants`,
and its paths in `coverage`.
"""
