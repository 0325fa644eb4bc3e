"""One pass over one bundle. Start at `steps`: each step returns `results`, and `report` makes the status of them."""
