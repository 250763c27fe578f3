"""`ehrtool review` without its HTTP layer. `session.ReviewSession` is the entry point.

`state` stores the `rows`, `synchronization` keeps them in step with the corpus, `preparation`
de-identifies them, `queues` hands them out, `learning` suggests spans, and `committing` stores
the gold.
"""
