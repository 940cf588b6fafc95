"""Short stories on the simulator's world, with no random faults. Its invariants are checked in each."""
