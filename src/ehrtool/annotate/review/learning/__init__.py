"""The model in the loop: term suggestions, training jobs, and their scheduler."""
