"""The hub. It writes the bundles of each BundleSet into member clusters, and sums up what becomes of them.

hub.py starts it, and set_pass.py is the path of one pass over one set.
"""
