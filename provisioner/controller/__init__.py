"""Triggers put a name on the queue, and the queue calls `Reconciler.reconcile` with it."""
