"""The character tagger. It runs on numpy, and loads torch only to train."""
