"""The training data of the bundled tagger. build_deid_tagger.py is the entry point."""
