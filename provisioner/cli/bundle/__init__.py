"""`kubectl bundle`. To add a subcommand, write a module with a `@command` function and list it in main.py.

The modules that main.py imports stay light, so that --help is quick: each imports the rest when it runs.
"""
