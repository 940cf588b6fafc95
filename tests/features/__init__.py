"""Stories about what a plan can say: branches, reviews, people, budgets, limits and new versions."""
