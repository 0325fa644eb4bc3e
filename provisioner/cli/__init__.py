"""Commands: parse, call, print. Slow imports wait until a command runs."""
