"""Read operations whose answers stay small, however large the run or the project."""
