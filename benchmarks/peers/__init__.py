"""Other systems on the same workloads. Each `peer_*` module is a program, run in the peers' own environment."""
