"""Tells people that something has failed or recovered. Only wording.py is about one kind, the BundleDeployment.

subject.py follows one object and asks decide.py what is due. receivers.py reads the URLs, and sender.py hands each
message to worker.py, which is the only process that loads Apprise.
"""
