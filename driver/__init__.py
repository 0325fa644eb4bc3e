"""The CPU DRA driver, which gives pods exclusive CPUs."""
