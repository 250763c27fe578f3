"""The four queues: what each hands out, and what an answer changes."""
